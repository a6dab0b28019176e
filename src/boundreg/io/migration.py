"""Rewrites the record of an earlier format as today's, so that it stands for the same model."""

from boundreg.io.saved_frame import Record


def migrated(record: Record) -> Record:
    """Changes `record`, whose arrays are in place."""
    if record["format_version"] == 1:
        _specification_of_format_1(record["model"]["specification"])
    return record


def _specification_of_format_1(given: Record) -> None:
    """State what format 1 did by default, where today's default differs."""
    given |= {"resolution": None, "integration": None, "p_values": None}

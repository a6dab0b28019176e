"""Pickles of format 1 name this module's `from_bytes`. Nothing else imports it."""

from boundreg.loading import from_bytes

__all__ = ["from_bytes"]

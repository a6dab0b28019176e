"""A fit as a file, a pickle, or ArviZ's container."""

from os import PathLike
from pathlib import Path
from typing import Any

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages


@explaining_shortages
class FitFiles(Fitted):
    def to_arviz(self, *, log_likelihood: bool = True) -> Any:
        """The draws for ArviZ, which needs the `arviz` extra."""
        from boundreg.io.arviz import to_arviz

        return to_arviz(self, log_likelihood=log_likelihood)

    def save(self, path: str | PathLike[str], *, rows: bool = True) -> Path:
        """Write the whole fit, with the rows that it used, to one file for `boundreg.load`."""
        from boundreg.io.saved import save

        return save(self, path, rows=rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go through the saved form, as families hold functions."""
        from boundreg.io.saved import to_bytes

        return _unpickled, (type(self), to_bytes(self))


def _unpickled(kind: type[Fitted], content: bytes) -> Fitted:
    from boundreg.io.saved import read_bytes

    fitted = read_bytes(content)
    return kind(fitted.model, fitted.estimation)

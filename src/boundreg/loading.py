"""From a saved file to a `Fit`."""

from os import PathLike

from boundreg.io.saved_file import read_bytes, read_file
from boundreg.result import Fit


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote, in this release or an earlier one.

    Loading runs no code that the file holds.

    Args:
        path: The file.

    Returns:
        The fit.

    Raises:
        InputError: The file is missing, damaged, or in the format of a later release.

    Examples:
        >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta", method="ml")
        >>> br.load(fit.save("gasoline.boundreg")).coefficients().equals(fit.coefficients())
        True
    """
    fitted = read_file(path)
    return Fit(fitted.model, fitted.estimation)


def from_bytes(content: bytes) -> Fit:
    """The same from a file's content."""
    fitted = read_bytes(content)
    return Fit(fitted.model, fitted.estimation)

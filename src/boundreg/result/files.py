"""A fit as a file, a pickle, or ArviZ's container."""

from os import PathLike
from pathlib import Path
from typing import Any

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages


@explaining_shortages
class FitFiles(Fitted):
    def to_arviz(self, *, log_likelihood: bool = True) -> Any:
        """A Bayesian fit's draws for ArviZ, which needs `pip install 'boundreg[arviz]'`.

        Args:
            log_likelihood: Whether to add each row's at each draw, which ArviZ's `loo` needs.

        Returns:
            An `InferenceData` or, from ArviZ 1.0, a `DataTree`, with the groups `posterior`,
            `observed_data` and `log_likelihood`.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta", seed=1)
            >>> fit.to_arviz().posterior["coef_mean"].dims
            ('chain', 'draw', 'mean_term')
        """
        from boundreg.io.arviz import to_arviz

        return to_arviz(self, log_likelihood=log_likelihood)

    def save(self, path: str | PathLike[str], *, rows: bool = True) -> Path:
        """Write the fit to one file, which `boundreg.load` opens in this or any later release.

        Args:
            path: The file. One that exists is replaced only once the new one is complete.
            rows: Whether the file holds the rows that were fitted. Without them it still gives
                the tables of estimates and `summary()`, and with `data=` predictions, effects,
                means and simulations. It keeps the labels of factors and groups, and knots.

        Returns:
            The path.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta",
            ...              method="ml")
            >>> shared = br.load(fit.save("gasoline.boundreg", rows=False))
            >>> shared.predict({"temp": [300]})["estimate"].round(2).tolist()
            [0.15]
        """
        from boundreg.io.saved_file import save

        return save(self, path, rows=rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go through the saved form, as families hold functions."""
        from boundreg.io.saved_file import to_bytes

        return _unpickled, (type(self), to_bytes(self))


def _unpickled(kind: type[Fitted], content: bytes) -> Fitted:
    from boundreg.io.saved_file import read_bytes

    fitted = read_bytes(content)
    return kind(fitted.model, fitted.estimation)

"""The result of a fit. Its methods, in a file for each topic, only delegate.

Each imports what it needs when it is called, to keep short scripts quick to start.
"""

from boundreg.progress import showing_progress
from boundreg.result.checks import FitChecks
from boundreg.result.criteria import FitCriteria
from boundreg.result.doses import FitDoses
from boundreg.result.effects import FitEffects
from boundreg.result.estimates import FitEstimates
from boundreg.result.files import FitFiles
from boundreg.result.predictions import FitPredictions
from boundreg.result.presentation import FitPresentation
from boundreg.result.scores import FitScores


@showing_progress
class Fit(
    FitEstimates,
    FitPredictions,
    FitScores,
    FitEffects,
    FitDoses,
    FitChecks,
    FitCriteria,
    FitFiles,
    FitPresentation,
):
    """A fitted model, which never changes. Get one from `boundreg.fit` or `boundreg.load`.

    Examples:
        >>> br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta", method="ml")
        <Fit 'share ~ temp': beta, ml, 32 rows>
    """

    def __repr__(self) -> str:
        return f"<Fit {self.formula!r}: {self.family}, {self.method}, {self.rows:,} rows>"

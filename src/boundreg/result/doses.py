"""The doses at which a fit's mean reaches a target."""

from typing import TYPE_CHECKING

import pandas as pd

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    pass


@explaining_shortages
class FitDoses(Fitted):
    def effective_dose(
        self,
        variable: str,
        target: float,
        by: str | None = None,
        *,
        risk: str = "absolute",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The value of `variable` at which the mean reaches `target`: an ED50 or benchmark dose.

        With `risk="added"` or `"extra"`, the target is measured from the mean at a dose of 0.
        """
        from boundreg.analysis.prediction.doses import effective_dose

        return effective_dose(self.model, self.estimate, variable, target, by, risk, level)

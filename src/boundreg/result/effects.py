"""A fit's effects, in the outcome's units."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    pass


@explaining_shortages
class FitEffects(Fitted):
    def effects(
        self,
        variable: str,
        by: str | None = None,
        *,
        contrast: str = "reference",
        scale: str = "response",
        data: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A number's average slope, or a factor's contrasts, in the outcome's units.

        `contrast` may be `"pairwise"`, and `scale` may be `"odds_ratio"`.
        """
        from boundreg.analysis.prediction.effects import effects

        return effects(self.model, self.estimate, variable, by, contrast, scale, data, level)

"""From a formula and a table to validated arrays, and the learnt state that encodes new rows."""

from boundreg.design.build import build_design
from boundreg.design.design import Design
from boundreg.design.matrices import Predictor, RandomBlock
from boundreg.design.responses import states_trials
from boundreg.design.tables import as_frame
from boundreg.design.tokens import split_formula

__all__ = [
    "Design",
    "Predictor",
    "RandomBlock",
    "as_frame",
    "build_design",
    "split_formula",
    "states_trials",
]

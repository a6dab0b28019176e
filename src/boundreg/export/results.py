"""A table of results, such as means or effects, as a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from boundreg.errors import InputError, some
from boundreg.export.columns import columns_of, offered
from boundreg.export.grid import SERIES_HEADING, Grid, Row
from boundreg.export.labels import Wording

# They speak to whoever fits the model, and not to a paper's reader.
_LEFT_OUT = ("ess", "rhat")
_TITLES = {
    "means": "Means of {}",
    "effects": "Effects on {}",
    "anova": "Tests of terms for {}",
    "score": "Prediction of {} in new rows",
    "calibration": "Calibration of {}",
    "probabilities": "Probabilities of ranges of {}",
    "doses": "Effective doses for {}",
}
_ESTIMATES = {
    "means": "Mean",
    "probabilities": "Probability",
    "ratio": "Ratio",
    "odds_ratio": "Odds ratio",
}
_SCORES = {
    "log_density": "Mean log density",
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": "R²",
    "coverage": "Coverage",
}
_OWN_LEVELS = "term parameter variable contrast category target range name family bin"


@dataclass(frozen=True)
class Style:
    wording: Wording
    level: float | None
    # None for the usual ones.
    columns: Sequence[str] | None

    def shown(self, frame: pd.DataFrame, left_out: Sequence[str] = ()) -> Sequence[str]:
        if self.columns is not None:
            return self.columns
        return [name for name in offered(frame) if name not in (*_LEFT_OUT, *left_out)]


def grid_of_results(results: pd.DataFrame | pd.Series, style: Style) -> Grid:
    frame, wording = _described(results, style.level), style.wording
    facts, levels = frame.attrs, list(frame.index.names)
    keys = [key if frame.index.nlevels > 1 else (key,) for key in frame.index]
    sections = [""] * len(keys)
    if levels[0] == "component" and len(levels) > 1:
        sections = [wording.word(sentence_case(key[0])) for key in keys]
        levels, keys = levels[1:], [key[1:] for key in keys]
    rows = [
        Row(section, tuple(_name(*pair, wording) for pair in zip(levels, key, strict=True)))
        for section, key in zip(sections, keys, strict=True)
    ]
    require_distinct(rows)
    title = _TITLES.get(facts.get("kind"), "").format(wording.contrast(facts.get("response", "")))
    return Grid(
        "Comparison of models" if "criterion" in facts else title,
        tuple(_stub(level, wording) for level in levels),
        tuple(rows),
        tuple(columns_of(frame, rows, style.shown(frame), wording)),
        tuple(facts.get("notes", ())),
    )


def sentence_case(name: object) -> str:
    text = str(name).replace("_", " ", 0 if "[" in str(name) else -1)
    return text[:1].upper() + text[1:]


def require_distinct(rows: Sequence[Row]) -> None:
    if (repeated := pd.Index(rows, tupleize_cols=False).duplicated()).any():
        names = (", ".join(row.names) for row, again in zip(rows, repeated, strict=True) if again)
        raise InputError(
            f"Several rows have the same name ({some(dict.fromkeys(names))}). Give each its own, "
            "in the table's index and in labels."
        )


def _described(results: pd.DataFrame | pd.Series, level: float | None) -> pd.DataFrame:
    """A frame whose attrs say all that its headings need."""
    if results.empty:
        raise InputError("The table of results is empty, so there is nothing to show.")
    facts = dict(results.attrs)
    if level is not None and facts.setdefault("level", level) != level:
        raise InputError(
            f"These intervals were made with level={facts['level']:g}. Leave level out here, and "
            "give it where the results are made."
        )
    if isinstance(results, pd.Series):
        results = results.rename(_SCORES).to_frame(SERIES_HEADING)
    frame = results.copy(deep=False)
    frame.columns = [" ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame]
    if not frame.columns.is_unique:
        raise InputError("Several columns have the same name. Give each its own.")
    if "criterion" in frame.columns:
        facts["criterion"] = frame.pop("criterion").iloc[0].upper().replace("KFOLD", "K-fold")
        facts["notes"] = ("Lower is better. Differences are from the best model.",)
    if "rhat" in frame.columns:
        facts.setdefault("bayesian", True)
    if heading := _ESTIMATES.get(facts.get("scale", "")) or _ESTIMATES.get(facts.get("kind", "")):
        facts["estimate"] = heading
    if facts.get("kind") == "doses":
        facts["estimate"] = "Ratio" if "contrast" in frame.index.names else "Dose"
    frame.attrs = facts
    return frame


def _name(level: Any, value: Any, wording: Wording) -> str:
    if level in ("term", "variable"):
        return wording.term(str(value))
    return wording.contrast(str(value)) if level == "contrast" else wording.word(value)


def _stub(level: Any, wording: Wording) -> str:
    if level in (None, "mean"):
        return ""
    is_ours = level in _OWN_LEVELS.split() and level not in wording.given
    return wording.word(sentence_case(level) if is_ours else level)

"""ar1(time | group): within a group, effects d apart in time have the correlation ρ^(d / lag).

That is a Markov chain, whatever the gaps: given its neighbours, an effect is free of the others.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from boundreg import limits
from boundreg.arrays import Floats, Ints
from boundreg.design.columns import Values, as_number, factorize
from boundreg.design.dates import moments
from boundreg.design.groups import learn_grouping
from boundreg.design.rows import Rows
from boundreg.design.structures.base import Structure
from boundreg.errors import InputError, some
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.precision_root import PrecisionRoot
from boundreg.records import saved_as

# Times are on a grid if every gap is so near to a whole number of the smallest, and the median
# gap is at most so many. With more, the smallest is only how finely the times were written down.
_NEARLY_WHOLE, _MOST_STEPS = 1e-3, 3
# Five times in a row show a variance, a correlation, a group's own level and the rows' noise.
_TELLING_NEIGHBOURS = 4
_SECONDS_IN_A_DAY = 86_400


@saved_as("autoregressive")
@dataclass(frozen=True, eq=False, kw_only=True)
class Autoregressive(Structure):
    """A level is a time in a series. `grouping` tells the series apart."""

    without_variance = "No series departs from the rest of the model more than chance allows"

    time: str
    # Dates count in days.
    dated: bool
    # The levels that were fitted, in order of series and time.
    names: tuple[str, ...]
    # For those levels, and then for any new ones.
    series: Ints
    times: Floats
    lag: float
    # Only on a grid, whose step is the lag, can ρ be negative.
    on_grid: bool

    @staticmethod
    def read_call(columns: list[str | None]) -> tuple[str, ...]:
        if len(columns) != 1 or columns[0] is None:
            raise ValueError(
                "ar1() takes one column of times, as in ar1(time) or ar1(time | group). The times "
                "are numbers or dates, not a factor, and their gaps count"
            )
        return (columns[0],)

    @classmethod
    def learn(cls, names: tuple[str, ...], rows: Rows, *, correlated: bool) -> tuple[Self, Ints]:
        grouping, series = learn_grouping(names[:-1], rows.columns)
        times, texts, dated = _read_times(time := names[-1], rows.columns[time])
        keys, first, codes = np.unique(series + 1j * times, return_index=True, return_inverse=True)
        remedy = "Round the times, or fit a part of the data."
        limits.enforce(f"groups and times of {time!r}", len(keys), limits.GROUP_LEVELS, remedy)
        series, times, levels = series[first], times[first], texts[first]
        if not (gaps := np.diff(times)[np.diff(series) == 0]).size:
            within = f" in any {grouping.label!r}" if grouping.columns else ""
            raise InputError(
                f"ar1() needs a series of two or more times, and {time!r} does not change{within}. "
                "Check the order in ar1(time | group), or remove the term."
            )
        if grouping.columns:
            levels = np.array(grouping.levels, object)[series] + ":" + levels
        lag, on_grid = _choose_lag(gaps)
        structure = cls(
            grouping=grouping,
            time=time,
            dated=dated,
            names=tuple(levels),
            series=series,
            times=times,
            lag=lag,
            on_grid=on_grid,
        )
        return structure, codes

    def locate(self, columns: Mapping[str, Values]) -> tuple[Self, Ints | None]:
        if self.time not in columns or (series := self.grouping.codes(columns)) is None:
            return self, None
        times, _, dated = _read_times(self.time, columns[self.time])
        if dated != self.dated and not np.isnan(times).all():
            kind = "dates" if self.dated else "numbers"
            raise InputError(f"The fit's times in {self.time!r} are {kind}. Give {kind} here too.")
        # A row without a time is tied to no other.
        alone = max(series.max(initial=0), self.series.max()) + 1 + np.arange(len(series))
        keys = np.where(np.isnan(times), alone, series + 1j * times)
        codes = np.searchsorted(self._fitted[:-1], keys)
        unseen = self._fitted[codes] != keys
        new, places = np.unique(keys[unseen], return_inverse=True)
        codes[unseen] = len(self.names) + places
        keys = np.append(self._fitted, new)
        return replace(self, series=keys.real.astype(np.int64), times=keys.imag.copy()), codes

    def unknown_groups(self, codes: Ints) -> Ints:
        return np.where(self.series[codes] < len(self.grouping.levels), -1, self.series[codes])

    @property
    def label(self) -> str:
        return f"ar1({' | '.join(filter(None, (self.time, self.grouping.label)))})"

    @property
    def levels(self) -> tuple[str, ...]:
        return self.names

    @property
    def name(self) -> str:
        return "ar1"

    @property
    def words(self) -> str:
        count, column = len(self.grouping.levels), self.grouping.label
        within = f", in {count:,} series by {column}" if column else ""
        return f"first-order autoregressive in {self.time}{within}"

    @property
    def dependence_prior(self) -> str:
        return f"Uniform({-1 if self.on_grid else 0}, 1)"

    def written(self, label: str, columns: tuple[str, ...]) -> str:
        return label

    def sd_names(self, label: str, columns: tuple[str, ...]) -> list[str]:
        return [f"sd({label})"]

    def dependence_names(self) -> list[str]:
        unit = " days" if self.dated else ""
        return [f"corr({self.label}{'' if self.lag == 1 else f', lag {self.lag:g}{unit}'})"]

    def spreads(
        self, label: str, columns: tuple[str, ...], factor: Floats, dependence: Floats | None
    ) -> Iterator[tuple[str, Floats]]:
        assert dependence is not None
        yield from super().spreads(label, columns, factor, dependence)
        rho = evaluate_one(self._rho, {"place": dependence[0]})
        yield self.dependence_names()[0], np.where(factor[0, 0] == 0, np.nan, rho)

    def shortage(self, columns: tuple[str, ...]) -> str:
        return "the series have too few distinct gaps between their times. Remove the term"

    def includes(self, other: Structure) -> bool:
        if not isinstance(other, Autoregressive):
            return other.root is None
        return np.array_equal(self._steps_between, other._steps_between)

    @cached_property
    def root(self) -> PrecisionRoot:
        """With r the correlation across a gap, (w[g] − r w[g − 1]) / √(1 − r²) is standard."""
        gaps, gap_of = np.unique(self._steps_between, return_inverse=True)
        # Each gap has two cases: the entry for the level before, and that for the level itself.
        steps, cases = np.repeat(gaps, 2), 2 * gap_of[:, None] + np.arange(2)
        present = np.column_stack([self._steps_between > 0, np.ones(len(cases), bool)])
        r = variable("follows") * self._across_steps
        typical = np.median(self._steps_between[self._steps_between > 0])
        rho = 0.5 ** (1 / typical) * np.array([1, -1] if self.on_grid else [1, 0.2])
        places = (1 + rho) / 2 if self.on_grid else rho
        return PrecisionRoot(
            starts=np.append(0, present.sum(axis=1).cumsum()),
            columns=(np.arange(len(cases))[:, None] + [-1, 0])[present],
            weights=np.ones(present.sum()),
            cases=cases[present],
            formula=f.where(variable("own"), 1, -r) / f.sqrt(1 - r * r),
            inputs=self._step_inputs(steps)
            | {"follows": np.sign(steps), "own": np.arange(steps.size) % 2.0},
            parameters=("place",),
            guesses=np.log(places / (1 - places))[:, None],
        )

    def level_patterns(self) -> list[Any]:
        from scipy import sparse

        size, patterns = len(self.names), []
        offsets = range(1, min(_TELLING_NEIGHBOURS + 1, size))
        steps = [(self.times[k:size] - self.times[: size - k]) / self.lag for k in offsets]
        within = [self.series[k:size] == self.series[: size - k] for k in offsets]
        rate = np.log(2) / np.median(steps[0][within[0]])
        for power in (0, 1):  # R, and its slope along the rate
            bands = [
                same * (rate * d) ** power * np.exp(-rate * np.abs(d))
                for d, same in zip(steps, within, strict=True)
            ]
            above = sparse.diags_array(bands, offsets=offsets, shape=(size, size), format="csr")
            patterns.append(above + above.T + (1 - power) * sparse.eye_array(size))
        return patterns

    def forecast(
        self, codes: Ints, effects: Floats, dependence: Floats | None
    ) -> tuple[Floats, Floats]:
        before, after = self._fitted_neighbours(codes)
        back, ahead, shares = self._regression(codes, before, after, dependence)
        return back[:, None] * effects[before] + ahead[:, None] * effects[after], shares

    def draw(
        self, codes: Ints, noise: Floats, effects: Floats | None, dependence: Floats | None
    ) -> Floats:
        """In order of time, each given the last one before it and the next fitted one."""
        order = np.lexsort((self.times[codes], self.series[codes]))
        codes, drawn = codes[order], noise[order]
        before = after = np.full(len(codes), -1)
        if effects is not None:
            before, after = self._fitted_neighbours(codes)
        follows = np.append(False, (np.diff(self.series[codes]) == 0) & (np.diff(before) == 0))
        last = np.where(follows, np.roll(codes, 1), before)
        back, ahead, shares = self._regression(codes, last, after, dependence)
        drawn *= np.sqrt(shares)[:, None]
        if effects is not None:
            drawn += (back * ~follows[:, None])[:, None] * effects[before]
            drawn += ahead[:, None] * effects[after]
        for i in np.flatnonzero(follows):
            drawn[i] += back[i] * drawn[i - 1]
        return drawn[np.argsort(order)]

    def _fitted_neighbours(self, codes: Ints) -> tuple[Ints, Ints]:
        """The fitted levels just before and after these in their series, or -1."""
        place = np.searchsorted(self._fitted, self.series[codes] + 1j * self.times[codes])
        series = np.append(self.series[: len(self.names)], -1)
        before, after = (
            np.where(series[near] == self.series[codes], near, -1) for near in (place - 1, place)
        )
        return before, after

    def _regression(
        self, codes: Ints, before: Ints, after: Ints, dependence: Floats | None
    ) -> tuple[Floats, Floats, Floats]:
        """On two neighbours, as (levels, points): their weights, and the share of variance left."""
        assert dependence is not None

        def correlation(first: Ints, second: Ints) -> Floats:
            tied = (first >= 0) & (second >= 0)
            steps = self._steps(tied * (self.times[second] - self.times[first]))
            inputs = self._step_inputs(steps[:, None]) | {"place": dependence[0]}
            return tied[:, None] * evaluate_one(self._across_steps, inputs)

        a, b, ab = correlation(before, codes), correlation(codes, after), correlation(before, after)
        # Neighbours that are perfectly correlated say the same, so the first will do.
        ahead = (b - a * ab) / np.where(1 - ab * ab > 1e-12, 1 - ab * ab, np.inf)
        back = a - ahead * ab
        return back, ahead, np.maximum(1 - back * a - ahead * b, 0)

    @cached_property
    def _fitted(self) -> np.ndarray:
        """Series and times as complex numbers, which sort by the one and then by the other."""
        return (self.series + 1j * self.times)[: len(self.names)]

    @cached_property
    def _steps_between(self) -> Floats:
        """For each fitted level, the lags since the one before it; 0 for the first of a series."""
        gaps = np.diff(self._fitted)
        return np.append(0.0, self._steps(gaps.imag * (gaps.real == 0)))

    def _steps(self, gaps: Floats) -> Floats:
        steps = gaps / self.lag
        whole = self.on_grid & (np.abs(steps - np.rint(steps)) < _NEARLY_WHOLE)
        return np.where(whole, np.rint(steps), steps)

    def _step_inputs(self, steps: Floats) -> dict[str, Floats]:
        odd = self.on_grid * (steps % 2 == 1.0) * 1.0
        return {"odd": odd, "even": steps - odd, "turn": np.cos(np.pi * (steps - odd))}

    @property
    def _rho(self) -> Expression:
        share = f.sigmoid(variable("place"))
        return 2 * share - 1 if self.on_grid else share

    @property
    def _across_steps(self) -> Expression:
        """ρ^steps, with a slope even at ρ = 0. Between a grid's times, it is the real part."""
        rho = self._rho
        size = f.exp(variable("even") / 2 * f.log(rho * rho + 1e-300))
        return f.where(variable("odd"), rho, 1) * size * f.where(-rho, variable("turn"), 1)


def _read_times(name: str, values: Values) -> tuple[Floats, np.ndarray, bool]:
    """Each row's time, NaN if it has none; its text; and whether the times are dates."""
    codes, labels = factorize(values)
    # Without its last digits, 0.1 + 0.2 is the same time as 0.3.
    texts = [f"{as_number(label):.13g}" for label in labels]
    times = np.array([*texts, "nan"], np.float64)
    if dated := bool(np.isnan(times[:-1]).any()):
        found = moments(texts := [str(label) for label in labels])
        if unread := [text for text in texts if text not in found]:
            raise InputError(
                f"The times of ar1() are numbers, or dates such as 2024-05-31, and {name!r} has "
                f"{some(map(repr, unread))}. Add a column that numbers the times."
            )
        times[:-1] = [found[text].timestamp() / _SECONDS_IN_A_DAY for text in texts]
        texts = [text.removesuffix(" 00:00:00") for text in texts]
    if np.isinf(times).any():
        raise InputError(f"Column {name!r} has an infinite time. Correct it, or leave it empty.")
    return times[codes], np.array([*texts, ""], object)[codes], dated


def _choose_lag(gaps: Floats) -> tuple[float, bool]:
    """A grid's step or, off a grid, a power of ten near the usual gap; and which it is."""
    steps = gaps / gaps.min()
    whole = np.rint(steps)
    if np.abs(steps - whole).max() < _NEARLY_WHOLE and np.median(whole) <= _MOST_STEPS:
        return float(f"{gaps[whole == 1].mean():.9g}"), True
    return float(10 ** np.floor(np.log10(2 * np.median(gaps)))), False

"""Compositions: a row's shares of a whole, or its counts, in several categories."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError, plural, some
from boundreg.families.supports.base import Columns, Demands, Fault, Responses, Support
from boundreg.families.supports.counts import TRIALS, trials_faults
from boundreg.families.supports.observed import Observed
from boundreg.numerics.expression import Expression, variable
from boundreg.records import saved_as

# How far a row's sum may be from the usual one: by rounding, and by errors of measurement.
_ROUNDING, _MEASUREMENT = 0.01, 0.2


@saved_as("observed composition")
@dataclass(frozen=True)
class ObservedComposition(Observed):
    """Its arrays of responses have an axis of categories before that of the rows."""

    @property
    def parts(self) -> Floats:
        return np.array([v for name, v in self.columns.items() if name.startswith("response")])

    @property
    def shares(self) -> Floats:
        return self.parts / self.columns.get("trials", 1.0)

    def ends(self, rows: slice = slice(None)) -> Floats:
        return np.array([self.parts[:, rows]] * 2)


@dataclass(frozen=True)
class Composition(Support):
    categories: tuple[str, ...]

    sturdier_words = "flexible"

    @property
    def responses(self) -> tuple[Expression, ...]:
        """What a density reads of each category."""
        return tuple(variable(f"response[{category}]") for category in self.categories)

    def declared(
        self,
        family: Demands,
        *,
        has_trials: bool,
        bounds: tuple[float, float] | None,
        squeeze: bool,
        resolution: float | None,
    ) -> Self:
        if bounds or squeeze or resolution:
            raise InputError(
                "A composition's parts are divided by their sum, in whatever units they are, and "
                "taken as exact: leave out bounds, squeeze and resolution."
            )
        return self

    def observe(self, responses: Responses, family: Demands) -> Observed:
        return ObservedComposition(**vars(super().observe(responses, family)))

    def share_words(self, names: Sequence[str], trials: str | None) -> str:
        return "shares"

    def response_words(self, names: Sequence[str], trials: str | None) -> str:
        return f"a composition of {names[0]} (the reference), {some(names[1:], 20)}"

    def named(self, responses: Floats) -> dict[str, Floats]:
        return {y.value: values for y, values in zip(self.responses, responses, strict=True)}

    def margin_columns(self, columns: Columns, category: int) -> dict[str, Floats]:
        others = {name: columns[name] for name in self.inputs}
        return {"response": columns[self.responses[category].value], **others}

    def has_probability(self, columns: Columns) -> Flags:
        return self._everywhere(columns, self.is_discrete)

    def is_inside(self, columns: Columns) -> Flags:
        return self._everywhere(columns, True)

    def may_be_certain(self, columns: Columns) -> Flags:
        return self._everywhere(columns, False)

    def _everywhere(self, columns: Mapping[str, Floats], answer: bool) -> Flags:
        return np.full(np.shape(columns[self.responses[0].value]), answer)

    def _absences(self, responses: Responses) -> Iterator[Fault]:
        """Negative parts, empty rows and empty categories."""
        fix = "Correct or remove those rows."
        for name, part in zip(responses.names, responses.values, strict=True):
            yield responses.fault("negative", name, part < 0, part, "below 0", fix)
        sums = responses.values.sum(axis=0)
        fix = "A row without any of the parts has no composition: remove those rows."
        yield _of_rows(responses, sums == 0, sums, "are empty", fix)
        empty = [n for n, v in zip(responses.names, responses.values, strict=True) if not v.any()]
        yield Fault(
            "empty category",
            np.asarray(bool(empty)),
            lambda: (
                f"The category {some(map(repr, empty))} is 0 in all {plural(len(sums), 'row')}, so "
                "its share cannot be estimated. Leave it out of cbind(), or add it to another."
            ),
        )


class Simplex(Composition):
    """Shares above 0, in any unit in which rows have the same sum."""

    event = "shares"
    likelihood_words = "densities of compositions"

    def faults(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        yield from self._absences(responses)
        sums, usual = _sums(responses)
        what = f"do not add up to the usual {usual:.4g}"
        fix = (
            "Correct those rows, and check that no category is left out. For counts choose a "
            "family such as 'dirichlet_multinomial'; for amounts, divide each by its row's total."
        )
        yield _of_rows(responses, np.abs(sums / usual - 1) > _MEASUREMENT, sums, what, fix)
        yield from self._zeros(responses, family)
        shares = responses.values / sums
        yield Fault(
            "no spread",
            np.asarray(np.allclose(shares, shares[:, :1], rtol=1e-12, atol=0)),
            lambda: "Every row has the same shares, so their spread cannot be estimated. Add data.",
        )

    def columns(self, responses: Responses) -> dict[str, Floats]:
        return self.named(responses.values / responses.values.sum(axis=0))

    def observe(self, responses: Responses, family: Demands) -> Observed:
        observed, (sums, usual) = super().observe(responses, family), _sums(responses)
        if not np.allclose(sums, 1, rtol=1e-9):
            note = f"Each row's parts were divided by their sum, which is usually {usual:.4g}."
            observed = replace(observed, notes=(note,))
        off = np.abs(sums / usual - 1) > _ROUNDING + 1e-9
        what = f"do not add up to the usual {usual:.4g}, by over {_ROUNDING:.0%}"
        fix = "They were divided by their own sums. Check them for errors."
        fault = _of_rows(responses, off, sums, what, fix)
        return replace(observed, warnings=(fault.explain(),)) if fault.found else observed

    def examples(self, rng: np.random.Generator, rows: int) -> dict[str, Floats]:
        return self.named(rng.dirichlet(np.full(len(self.categories), 3.0), rows).T)

    def _zeros(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        fix = (
            f"The family {family.name!r} cannot produce them, and they are never replaced. Where "
            f"the counts are known, give those, with family='{family.name}_multinomial'. For the "
            "mean shares alone, use family='fractional_multinomial'."
        )
        for name, part in zip(responses.names, responses.values, strict=True):
            yield responses.fault("on a bound", name, part == 0, part, "of exactly 0", fix)


class ClosedSimplex(Simplex):
    """For a model of the mean alone, in which a share of 0 is like any other."""

    def _zeros(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        return iter(())


class CategoryCounts(Composition):
    """Whole numbers, whose sum is the row's trials."""

    event = "counts"
    likelihood_words = "probabilities of counts in categories"
    inputs = ("trials",)
    is_discrete = True
    sampling = 1 / TRIALS

    def faults(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        plain = family.name.removesuffix("multinomial").rstrip("_") or "dirichlet"
        fix = f"Give the counts or, for shares, use family={plain!r} or 'fractional_multinomial'."
        for name, part in zip(responses.names, responses.values, strict=True):
            yield from responses.not_whole(name, part, fix)
        yield from self._absences(responses)
        yield from trials_faults(responses, family, simplest="multinomial")

    def columns(self, responses: Responses) -> dict[str, Floats]:
        counts = np.rint(responses.values)
        return self.named(counts) | {"trials": counts.sum(axis=0)}

    def examples(self, rng: np.random.Generator, rows: int) -> dict[str, Floats]:
        even = np.full(len(self.categories), 1 / len(self.categories))
        counts = rng.multinomial(15, even, rows).T.astype(float)
        return self.named(counts) | {"trials": counts.sum(axis=0)}

    def top(self, columns: Columns) -> Floats:
        return columns["trials"]


def _sums(responses: Responses) -> tuple[Floats, float]:
    """Each row's, and the usual one."""
    sums = responses.values.sum(axis=0)
    return sums, float(np.sort(sums)[len(sums) // 2])


def _of_rows(responses: Responses, bad: Flags, sums: Floats, what: str, fix: str) -> Fault:
    def explain() -> str:
        shown = some(f"row {responses.index[r]}: {sums[r]:.6g}" for r in np.flatnonzero(bad)[:6])
        return f"The parts of {plural(int(bad.sum()), 'row')} {what} ({shown}). {fix}"

    return Fault("row sums", np.asarray(bad.any()), explain)

"""How the defaults do on data that they were not made for: python benchmarks/defaults.py [part ...]

Every table is fitted with no options, and a refusal is counted as one.
"""

import argparse
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import boundreg as br
from boundreg.report.evidence import Evidence
from boundreg.report.verdicts import fit_verdict

SLOPE = 0.5
Table = Callable[[np.random.Generator], dict[str, float]]


def proportions(rng: np.random.Generator, b: float, phi: float, rows: int) -> pd.DataFrame:
    x = rng.normal(size=rows)
    y = br.distributions.beta(mean=expit(b + SLOPE * x), phi=phi).rvs(seed=rng)
    return pd.DataFrame({"x": x, "y": y})


def fitted(rng: np.random.Generator, data: pd.DataFrame, formula: str = "y ~ x", **given) -> br.Fit:
    return br.fit(formula, data, seed=int(rng.integers(2**31)), progress=False, **given)


def covers(row: pd.Series, truth: float) -> bool:
    return bool(row["lower"] <= truth <= row["upper"])


def on_clean(rng: np.random.Generator, phi: float, rows: int) -> dict[str, float]:
    data = proportions(rng, 0, phi, rows)
    ours, plain = (
        fitted(rng, data, **given).coefficients().loc["mean", "x"]
        for given in ({}, {"family": "beta"})
    )
    squares = {"square": ours["estimate"], "plain square": plain["estimate"]}
    return {n: (v - SLOPE) ** 2 for n, v in squares.items()} | {"covered": covers(ours, SLOPE)}


def on_rounded(
    rng: np.random.Generator, b: float, phi: float, step: float, heap: float = 0
) -> dict[str, float]:
    """Zeros and ones are recoded one step in. A share `heap` of the rows, at random, say 0.5."""
    data = proportions(rng, b, phi, 200)
    if step:
        data["y"] = (np.rint(data["y"] / step) * step).clip(step, 1 - step)
    data.loc[rng.random(200) < heap, "y"] = 0.5
    fit = fitted(rng, data)
    slope, precision = fit.coefficients().loc["mean", "x"], fit.parameters().loc["phi"]
    return {
        "slope": slope["estimate"],
        "covered": covers(slope, SLOPE),
        "phi": precision["estimate"],
        "phi covered": covers(precision, phi),
        "warned": bool(fit.warnings),
    }


def on_counts(rng: np.random.Generator, rate: float, trials: int, rows: int) -> dict[str, float]:
    x = rng.normal(size=rows)
    data = pd.DataFrame({"x": x, "y": rng.binomial(trials, expit(logit(rate) + SLOPE * x))})
    fit = fitted(rng, data, trials=trials)
    return {
        "converged": fit.converged,
        "mean over observed": fit.predict()["estimate"].sum() * trials / max(data["y"].sum(), 1),
        "covered": covers(fit.coefficients().loc["mean", "x"], SLOPE),
    }


def doubts(fit: br.Fit) -> dict[str, float]:
    evidence = Evidence(fit, fit.summary())
    assert evidence.checks is not None
    trends = evidence.checks["p_value"].filter(like="trend(")
    doubted = not fit_verdict(evidence).sentences[0].startswith("No sign of misfit")
    return {"trend below 0.05": (trends < 0.05).any(), "report doubts": doubted}


def on_plateau(rng: np.random.Generator, formula: str) -> dict[str, float]:
    dose = np.repeat([0, 1, 3, 10, 30, 100, 300, 1_000], 6)
    data = pd.DataFrame(
        {"dose": dose, "y": rng.binomial(40, 0.1 + 0.6 * dose**2 / (dose**2 + 100))}
    )
    return doubts(fitted(rng, data, formula, trials=40))


def on_right_model(rng: np.random.Generator, formula: str, **given) -> dict[str, float]:
    data = proportions(rng, -1, 20, 60).assign(z=rng.normal(size=60), f=np.arange(60) % 4)
    data["g"] = np.arange(60) // 3
    if "| g" in formula:
        data["y"] = expit(logit(data["y"]) + rng.normal(0, 0.5, 20)[data["g"]])
    return doubts(fitted(rng, data, formula, **given))


def settings(function: Callable[..., dict[str, float]], *cases: tuple) -> dict[str, Table]:
    return {", ".join(map(str, case)): partial(_call, function, case) for case in cases}


def _call(function: Callable[..., dict[str, float]], case: tuple, rng: np.random.Generator) -> dict:
    options = case[-1] if isinstance(case[-1], dict) else {}
    return function(rng, *case[: len(case) - bool(options)], **options)


PARTS = {
    "clean": settings(on_clean, (2, 20), (2, 100), (2, 1000), (20, 20), (1000, 20), (1000, 1000)),
    "rounded": settings(on_rounded, (-3.5, 30, 0.01), (2.5, 20, 0.05), (0, 100, 0.1)),
    "heaps": settings(
        on_rounded,
        *((b, 20, step, heap) for heap in (0.1, 0.3, 0.6) for b, step in ((0, 0), (-0.7, 0.01))),
    ),
    "counts": settings(
        on_counts, (1e-6, 10**6, 30), (1e-4, 10**4, 50), (0.3, 1_000, 100), (0.5, 10**6, 20)
    ),
    "checks": settings(on_plateau, ("y ~ dose",), ("y ~ log(dose + 1)",), ("y ~ C(dose)",))
    | settings(
        on_right_model,
        ("y ~ x + z + C(f)",),
        ("y ~ x + (1 | g)", {"family": "beta", "method": "ml"}),
    ),
}


def results(name: str, table: Table, tables: int) -> Iterator[dict[str, float]]:
    for number in range(tables):
        try:
            yield table(np.random.default_rng([zlib.crc32(name.encode()), number])) | {"refused": 0}
        except br.InputError:
            yield {"refused": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--tables", type=int, default=1_000)
    given = parser.parse_args()
    warnings.simplefilter("ignore", br.FitWarning)
    for part in given.parts:
        for name, table in PARTS[part].items():
            means = pd.DataFrame(results(name, table, given.tables)).astype(float).mean()
            if "square" in means:
                means["RMSE over beta's"] = np.sqrt(means.pop("square") / means.pop("plain square"))
            figures = ", ".join(f"{figure} {value:.4g}" for figure, value in means.items())
            print(f"{part} ({name}): {figures}", flush=True)


if __name__ == "__main__":
    main()

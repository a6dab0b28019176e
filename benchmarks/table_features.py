"""A paper's tables, in Python and from the command line, as features.py times them."""

import shlex
import sys

import workloads
from features import print_growth
from model_features import composition, curve
from timing import run

import boundreg as br

TABLES = {
    "means with letters": lambda fit, _: fit.means(["f", "arm"], letters=True),
    "Tukey's contrasts": lambda fit, _: fit.effects("f", adjust="tukey"),
    "interaction contrasts": lambda fit, _: fit.effects(["f", "arm"]),
    "anova": lambda fit, _: fit.anova(),
    "score": lambda fit, data: fit.score(data),
    "calibration": lambda fit, data: fit.calibration(data),
    "probabilities": lambda fit, data: fit.probabilities(data, [0.25, 0.5]),
}
# {model} is a saved fit of the table in {data}.
COMMANDS = {
    "table as Word": "table {model} --output {folder}/table.docx",
    "means": "means {model} --of f --of arm --letters",
    "effects": "effects {model} --of f --adjust tukey",
    "anova": "anova {model}",
    "score": "score {model} {data}",
    "predict": "predict {model} {data} --output {folder}/rows.csv",
    "probabilities": "probabilities {model} {data} --breaks 0.25,0.5 --output {folder}/rows.csv",
    "fit, saved without rows": "fit {data} '{formula}' --method ml --save {model} --no-rows",
    "compare": "compare {data} '{formula}' --method ml",
}


def trial(bench):
    _, data, _ = workloads.with_factor("beta", bench.rows, 6, bench.rng)
    return "y ~ f * arm + x0", data, {}


def on_trial(method, call):
    def prepare(bench):
        formula, data, _ = trial(bench)
        fit = br.fit(formula, data, method=method, seed=0)
        return lambda: call(fit, data, bench.folder)

    return prepare


def pooling(bench):
    formula, data, _ = trial(bench)
    noise = bench.rng.normal(0, 0.1, (5, len(data)))
    fits = [br.fit(formula, data.assign(x0=data.x0 + own), method="ml") for own in noise]
    return lambda: br.pool(fits).effects("arm")


def command(line, draw=trial):
    def prepare(bench):
        formula, data, arguments = draw(bench)
        files = {"model": bench.folder / "fit.boundreg", "data": bench.folder / "data.csv"}
        data.to_csv(files["data"], index=False)
        br.fit(formula, data, method="ml", **arguments).save(files["model"])
        words = [w.format(folder=bench.folder, formula=formula, **files) for w in shlex.split(line)]
        return lambda: run(sys.executable, "-m", "boundreg", *words)

    return prepare


def features():
    found = {}
    for method, rows in (("bayes", 500), ("ml", 5_000)):
        for name, call in TABLES.items():
            work = on_trial(method, lambda fit, data, _, call=call: call(fit, data))
            found[f"{name}, {method}"] = rows, work
    for ending in ("docx", "xlsx", "tex"):
        found[f"br.table of predictions, as .{ending}"] = (
            200,
            on_trial(
                "ml", lambda fit, _, to, e=ending: br.table(fit.predict()).save(to / f"t.{e}")
            ),
        )
    found["pool five fits, and their effects"] = 5_000, pooling
    found["save without rows"] = (
        5_000,
        on_trial("ml", lambda fit, _, folder: fit.save(folder / "model", rows=False)),
    )
    found |= {f"boundreg {name}": (5_000, command(line)) for name, line in COMMANDS.items()}
    dose = "effective-dose {model} --of dose --target 0.1 --risk extra"
    shares = "fit {data} '{formula}' --family dirichlet --method ml"
    return found | {
        "boundreg effective-dose": (500, command(dose, curve)),
        "boundreg fit, a composition": (5_000, command(shares, composition("dirichlet"))),
    }


def main(options, folder):
    print_growth(features(), options)

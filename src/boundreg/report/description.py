"""What was fitted, in words: the model, its data and its priors."""

from collections.abc import Iterator
from typing import NamedTuple

from boundreg.analysis import tables
from boundreg.analysis.pieces import Estimate
from boundreg.errors import plural, some
from boundreg.estimates import PointEstimate
from boundreg.families import Family
from boundreg.families.asymptotes import asymptotes_of
from boundreg.families.custom import CustomFamily
from boundreg.families.distribution import Part
from boundreg.families.elementary import Elementary
from boundreg.model.model import Model


class Fact(NamedTuple):
    label: str
    text: str


_METHODS = {
    "bayes": "Bayesian",
    "ml": "maximum likelihood",
    "mdpde": "minimum density power divergence (MDPDE)",
    "lmdpde": "minimum density power divergence on the logit scale (LMDPDE)",
}
_QUASI_LIKELIHOOD = "Bernoulli quasi-likelihood"
_SPELLINGS = {
    "_inflated": "-inflated",
    "zero_one": "zero-one",
    "beta_binomial": "beta-binomial",
    "dirichlet_multinomial": "dirichlet-multinomial",
    "dirichlet": "Dirichlet",
    "_": " ",
}
_SAMPLERS = {"metropolis": "independence Metropolis", "nuts": "NUTS"}
_COVARIANCES = {
    "observed": "from the observed information",
    "expected": "from the expected information",
    "sandwich": "sandwich (robust)",
    "cluster": "cluster-robust",
}


def title(model: Model) -> str:
    """'Zero-inflated beta-binomial regression'."""
    name = family_name(model.family)
    return f"{name[0].upper()}{name[1:]} regression"


def family_name(family: Family) -> str:
    name = family.name
    for spelt, written in _SPELLINGS.items():
        name = name.replace(spelt, written)
    return name


def model_facts(model: Model, estimate: Estimate) -> tuple[Fact, ...]:
    given = model.specification
    links = dict.fromkeys(
        f"{model.links[c.name].name} for {c.role}"
        for c in model.family.components
        if c.kind != "cutpoint"
    )
    followers = {
        c.name: " + ".join(dict.fromkeys(model.design.predictors[c.name].terms[1:])) or "1"
        for c in model.family.components
        if c.follows_mean
    }
    sides = followers | dict(given.submodels)
    submodels = (f"{name} ~ {side.strip(' ~')}" for name, side in sides.items())
    facts = [
        Fact("Formula", "; ".join([given.formula, *submodels])),
        Fact("Family", f"{model.family.name}: {family_in_words(model)}"),
        Fact("Links", ", ".join(links)),
        Fact("Mean", _limited_mean(model)),
        Fact("Response", _response(model)),
        Fact("Rows", _rows(model)),
        Fact("Groups", _groups(model)),
        Fact("Smooths", _smooths(model)),
        *_method_facts(model, estimate),
    ]
    return tuple(fact for fact in facts if fact.text)


def family_in_words(model: Model) -> str:
    if not model.family.has_distribution:
        return "a mean, with no distribution assumed"
    parts = model.distribution.spread_parts
    if len(parts) == 1:
        words = f"a {_distribution(model, parts[0])} distribution"
    else:
        kinds = " and ".join(dict.fromkeys(_distribution(model, part) for part in parts))
        words = f"a mixture of {kinds} parts ({some((part.name for part in parts), 20)})"
    if masses := [f"{model.bounds[int(at)]:g}" for at in model.distribution.masses]:
        words += f", with extra mass at exactly {' and '.join(masses)}"
    return words


def _distribution(model: Model, part: Part) -> str:
    if isinstance(model.family, CustomFamily):
        return f"user-defined {model.family.definition.name}"
    if type(part.elementary) is Elementary:
        return family_name(model.family.plain or model.family)
    letters = (
        f"-{c.lower()}" if c.isupper() else c
        for c in type(part.elementary).__name__.removesuffix("Distribution")
    )
    return "".join(letters).lstrip("-")


def _limited_mean(model: Model) -> str:
    """Empty for a mean that is the inverse link of its terms."""
    if not (ends := asymptotes_of(model.family)):
        return ""
    low = "floor + " if "floor" in ends else ""
    high = "ceiling" if "ceiling" in ends else "1"
    span = f"({high} - floor)" if low else high
    return f"{low}{span} * inverse {model.links['mean'].name} of the terms"


def _response(model: Model) -> str:
    names, trials = model.design.response_names, model.design.trials
    return model.support.response_words(names, trials.label if trials else None)


def _rows(model: Model) -> str:
    given, dropped = model.specification, model.design.rows_given - model.rows
    text = f"{model.rows:,} used, " + (
        f"{dropped:,} of {model.design.rows_given:,} dropped" if dropped else "none dropped"
    )
    if given.frequency_weights:
        total = model.total_frequency
        text += f"; by the frequencies in {given.frequency_weights} they stand for {total:,.0f}"
    if given.sampling_weights:
        text += f"; sampling weights in {given.sampling_weights}"
    return text


def _groups(model: Model) -> str:
    facts = {
        b.label: "; ".join(filter(None, (plural(len(b.levels), "level"), b.structure.words)))
        for _, b in model.blocks()
        if b.has_groups
    }
    return ", ".join(f"{label} ({words})" for label, words in facts.items())


def _smooths(model: Model) -> str:
    found = {}
    for name in model.family.names:
        for label, smooth in model.design.smooths_of(name).items():
            kind = "periodic" if smooth.cyclic else "natural cubic"
            found[label] = "thin-plate" if len(smooth.variables) > 1 else kind
    return "; ".join(f"{label}, a penalised {kind} spline" for label, kind in found.items())


def method_in_words(model: Model) -> str:
    has_distribution = model.family.has_distribution
    return _METHODS[model.specification.method] if has_distribution else _QUASI_LIKELIHOOD


def _method_facts(model: Model, estimate: Estimate) -> Iterator[Fact]:
    given = model.specification
    method = method_in_words(model)
    if not isinstance(estimate, PointEstimate) and not model.has_parameters:
        yield Fact("Method", method)
        return
    if not isinstance(estimate, PointEstimate):
        chains, draws = estimate.chains, len(estimate.points) // estimate.chains
        sampler = _SAMPLERS.get(estimate.sampler, estimate.sampler)
        run = f"{plural(chains, 'chain')} of {draws:,} draws, seed {given.seed}"
        yield Fact("Method", f"{method}, by {sampler}: {run}")
        return
    if estimate.tuning is not None:
        source = "chosen from the data" if given.tuning is None else "as given"
        method += f", with tuning constant alpha = {estimate.tuning:g}, {source}"
    if model.has_blocks:
        from boundreg.fitting.marginals import INTEGRATION_NAMES, integration_of

        way = INTEGRATION_NAMES[integration_of(model, estimate)]
        method += f", with random effects and smooths integrated out by {way}"
    yield Fact("Method", method)
    errors = _COVARIANCES.get(estimate.covariance, estimate.covariance)
    if given.cluster is not None:
        clusters = plural(model.design.group_count("cluster"), "cluster")
        errors += f", by {given.cluster} ({clusters})"
    yield Fact("Std. errors", errors)
    yield Fact("Intervals", _intervals(model, estimate))
    if estimate.log_likelihood is not None:
        yield Fact("Fit", _criteria(model, estimate))


def _intervals(model: Model, estimate: PointEstimate) -> str:
    if estimate.correction:
        return f"corrected for the sample's size: {estimate.correction.description}"
    if model.specification.p_values == "likelihood_ratio":
        return "from the profile likelihood, with likelihood-ratio tests against chi-squared"
    return "Wald's, from the normal distribution"


def _criteria(model: Model, estimate: PointEstimate) -> str:
    text = (
        f"log-likelihood {estimate.log_likelihood:.2f}, {plural(estimate.parameters, 'parameter')}"
    )
    if model.observed.sampling_weights is not None:
        return f"pseudo-{text}"
    aic, bic = (tables.information_criterion(model, estimate, name) for name in ("aic", "bic"))
    return f"{text}, AIC {aic:.2f}, BIC {bic:.2f}"

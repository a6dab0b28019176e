"""A Bayesian fit's priors, in words."""

from collections.abc import Iterator

from boundreg.errors import some
from boundreg.families import Component
from boundreg.model.model import Model
from boundreg.model.prior_choice import Choice, PriorChoices, choose_priors
from boundreg.priors import Beta, HierarchicalT, InverseGamma, Prior, Uniform
from boundreg.report.description import Fact


def prior_facts(model: Model) -> tuple[Fact, ...]:
    """A line for each set of parameters that share a prior. Only a Bayesian fit has any."""
    if model.specification.method != "bayes":
        return ()
    choices, components, facts = choose_priors(model), model.family.components, []
    for role in dict.fromkeys(component.role for component in components):
        lines = {c.name: [*_of_terms(model, c, choices)] for c in components if c.role == role}
        first, *others = lines.values()
        if all(own == first for own in others):
            lines = {role: first}
        facts += [Fact(name + which, words) for name in lines for which, words in lines[name]]
    spreads: dict[str, dict[str, None]] = {}
    roles = {component.name: component.role for component in components}
    of_slopes = {
        sd
        for _, block in model.blocks()
        for sd, column in zip(block.sd_names, block.columns, strict=False)
        if block.has_groups and column != "Intercept"
    }
    for (name, sd), choice in choices.sds.items():
        half = "" if isinstance(choice.prior, InverseGamma) else "half-"
        per_sd = choice.standard and sd in of_slopes
        words = f"{half}{choice.prior}{', per SD of the predictor' if per_sd else ''}"
        spreads.setdefault(words, {})[sd if roles[name] == "mean" else f"{name}: {sd}"] = None
    facts += [Fact(_few(list(names)), words) for words, names in spreads.items()]
    if any(block.structure.correlated for _, block in model.blocks()):
        facts.append(Fact("correlations", "LKJ(2)"))
    tied = {n: b.structure for _, b in model.blocks() for n in b.structure.dependence_names()}
    facts += [Fact(name, structure.dependence_prior) for name, structure in tied.items()]
    return tuple(facts)


def _of_terms(model: Model, component: Component, choices: PriorChoices) -> Iterator[Fact]:
    predictor = model.design.predictors[component.name]
    terms: dict[str, list[str]] = {}
    for j, term in enumerate(predictor.names):
        choice = choices.coefficients[component.name, term]
        words = _coefficient_prior(model, component, choice, j in predictor.intercepts)
        if choice.shared:
            words += f", {choice.shared.words}"
        terms.setdefault(words, []).append(term)
    for words, names in terms.items():
        all_slopes = len(names) == len(predictor.names) - 1 > 1 and "Intercept" not in names
        yield Fact(
            "" if len(terms) == 1 else ": slopes" if all_slopes else f": {_few(names)}", words
        )


def _few(names: list[str]) -> str:
    return some(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"


def _coefficient_prior(model: Model, component: Component, choice: Choice, intercept: bool) -> str:
    constant = model.design.predictors[component.name].is_constant
    if isinstance(prior := choice.prior, HierarchicalT):
        tau = f"~ {prior.tau}" if isinstance(prior.tau, Prior) else f"= {prior.tau:g}"
        nu = f"Uniform({prior.nu_lower:g}, {prior.nu_upper:g})"
        return f"HierarchicalT(tau {tau}, nu ~ {nu}), in the units of the data"
    if not choice.standard:
        return f"{choice.prior}{'' if constant else ', in the units of the data'}"
    if not intercept:
        return f"{choice.prior}, per {'step' if choice.step else 'SD'} of the predictor"
    share = "rho" if component.kind == "precision" else "the share"
    scale = ""
    if isinstance(choice.prior, Beta | Uniform):
        scale = f" on {share}"
    elif model.links[component.name].name != next(iter(component.links)):
        scale = f" on the logit of {share}"
    return f"{choice.prior}{scale}" + ("" if constant else ", at the predictors' means")

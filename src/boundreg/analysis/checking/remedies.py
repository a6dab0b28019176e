"""What a failed check means, and what to try, in plain words."""

from boundreg.analysis.checking.trends import FITTED, Trend
from boundreg.design.tokens import spell
from boundreg.model.model import Model


def for_dispersion(model: Model) -> str:
    cause = "The rows vary more around the fit than the family allows."
    if "dispersion" not in model.family.names:
        name = model.family.name.replace("binomial", "beta_binomial")
        return f"{cause} Use family={name.replace('multinomial', 'dirichlet_multinomial')!r}."
    outliers = "" if model.family.is_mixture else "outliers, which the default family allows for, "
    return f"{cause} Look for {outliers}a missing term, or groups that need (1 | group)."


def for_mean(trend: Trend) -> str:
    name = spell(trend.variable.strip("`"))
    if trend.variable == FITTED:
        return (
            "The fit is too high over part of its range and too low over another. Add a curve such "
            "as s(x) or an interaction, or try another link."
        )
    if not trend.ordered:
        return (
            f"The fit is too high at some levels of {name} and too low at others. Add {name} to "
            "the mean's formula or, if it is there, its interactions."
        )
    return (
        f"The mean does not follow {name} as the formula says. Let it bend with s({name}), "
        f"transform {name}, or give each of its values a mean with C({name})."
    )


def for_spread(model: Model, trend: Trend) -> str:
    fitted = trend.variable == FITTED
    name = "the mean's terms" if fitted else spell(trend.variable.strip("`"))
    family = "" if "dispersion" in model.family.names else ", in a family that has one"
    return (
        f"The spread changes with {'the fitted mean' if fitted else name}, which the model does "
        f"not allow for. Put {name} in the dispersion's formula, after a bar{family}."
    )

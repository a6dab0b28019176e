"""The lines of docs/coming-from.md: the peer's code, then ours. Both sides see the table `d`.

`do` runs a statement on each side. `same` compares the values of two expressions, and `differs`
confirms a difference that the page warns of.
"""

from typing import NamedTuple


class Line(NamedTuple):
    theirs: str
    ours: str
    # None for a statement.
    agree: bool | None = None
    tolerance: float = 0


class Peer(NamedTuple):
    # "R" or "python"; None where only our side can be run.
    language: str | None
    packages: tuple[str, ...]
    lines: list[Line]


def do(theirs, ours=""):
    return Line(theirs, ours)


def same(theirs, ours, tolerance=2e-4):
    return Line(theirs, ours, True, tolerance)


def differs(theirs, ours):
    return Line(theirs, ours, False, 2e-4)


def fitting(theirs, arguments, method='method="ml", p_values="wald"'):
    return do(theirs, f"fit = br.fit({arguments}, data=d, {method})")


BETA = 'family="beta"'
# Our coefficients, with the dispersion's signs turned to those of a precision.
SIGNED = "signed(fit.coefficients().estimate)"
SE = "fit.coefficients().se"
STRESS = f'fit = br.fit("anxiety ~ stress | stress", stress, {BETA}, method="ml", resolution=0)'

BETAREG = [
    fitting("m <- betareg(y ~ x | z, d)", f'"y ~ x | z", {BETA}, covariance="expected"'),
    same("coef(m)", SIGNED),
    same("sqrt(diag(vcov(m)))", "np.sqrt(np.diag(fit.covariance()))"),
    same("summary(m)$coefficients$mean[, 4]", 'fit.coefficients().p_value["mean"]'),
    same("confint(m)[2, ]", 'fit.coefficients().loc[("mean", "x"), ["lower", "upper"]]'),
    same("c(logLik(m), AIC(m))", "[fit.log_likelihood, fit.aic]"),
    same("predict(m, new)", "fit.predict(new).estimate"),
    same('predict(m, new, type = "precision")', 'fit.predict(new, "phi").estimate'),
    same('predict(m, new, type = "variance")', 'fit.predict(new, "variance").estimate'),
    same(
        'predict(m, new, type = "quantile", at = 0.9)',
        'fit.predict(new, "quantile", quantile=0.9).estimate',
    ),
    same("residuals(m)", "fit.residuals()"),
    differs("m$pseudo.r.squared", 'fit.r_squared().estimate["efron"]'),
    differs("cooks.distance(m)", "fit.influence().cooks_distance"),
    do(
        "m0 <- betareg(y ~ x, d)",
        f'small = br.fit("y ~ x", d, {BETA}, method="ml", p_values="wald")',
    ),
    same("coef(m0)[3]", 'small.parameters().estimate["phi"]'),
    same(
        "unlist(lmtest::lrtest(m0, m)[2, 4:5])",
        "[(t := br.likelihood_ratio_test(small, fit)).statistic, t.p_value]",
    ),
    fitting("m <- betareg(y ~ x | z, d, hessian = TRUE)", f'"y ~ x | z", {BETA}'),
    same("sqrt(diag(vcov(m)))", SE),
    fitting(
        'm <- betareg(y ~ x | z, d, link = "probit", link.phi = "sqrt")',
        f'"y ~ x | z", {BETA}, links={{"mean": "probit", "dispersion": "sqrt"}}',
    ),
    same("coef(m)", SIGNED),
    fitting(
        'm <- betareg(y ~ x | z, d, link = "loglog")',
        f'"y ~ x | z", {BETA}, links={{"mean": "loglog"}}',
    ),
    same("coef(m)", SIGNED),
    fitting(
        "m <- betareg(y ~ x | z, d, weights = w, offset = o)",
        f'"y ~ x + offset(o) | z", {BETA}, frequency_weights="w", covariance="expected"',
    ),
    same("c(coef(m), sqrt(diag(vcov(m))), logLik(m))", f"[*{SIGNED}, *{SE}, fit.log_likelihood]"),
    fitting("m <- betareg(y ~ x | z + offset(o), d)", f'"y ~ x | z + offset(-o)", {BETA}'),
    same("c(coef(m), logLik(m))", f"[*{SIGNED}, fit.log_likelihood]"),
    fitting("m <- betareg(y ~ f | 1, d)", f'"y ~ f", {BETA}'),
    differs("coef(m)[1:3]", 'fit.coefficients().estimate["mean"]'),
    fitting("", f"\"y ~ C(f, levels=['control', 'High', 'low'])\", {BETA}"),
    same("coef(m)[1:3]", 'fit.coefficients().estimate["mean"]'),
    do("m <- betareg(anxiety ~ stress | stress, stress)"),
    do("", STRESS),
    same("c(coef(m), logLik(m))", f"[*{SIGNED}, fit.log_likelihood]"),
]

TMB = "c(fixef(m)$cond, fixef(m)$disp, fixef(m)$zi, logLik(m))"
OURS = f"[*{SIGNED}, fit.log_likelihood]"
LAPLACE = 'integration="laplace"'

GLMMTMB = [
    fitting(
        "m <- glmmTMB(y ~ x + (1 | g), d, family = beta_family())",
        f'"y ~ x + (1 | g)", {BETA}, {LAPLACE}',
    ),
    same(TMB, OURS),
    same(
        "summary(m)$coefficients$cond[, c(2, 4)]",
        'fit.coefficients().loc["mean", ["se", "p_value"]].T',
        2e-3,
    ),
    same("sigma(m)", 'fit.parameters().estimate["phi"]'),
    same("sqrt(VarCorr(m)$cond$g)", 'fit.parameters().estimate["sd(Intercept | g)"]'),
    same("ranef(m)$cond$g[, 1]", "fit.group_effects().estimate"),
    same('predict(m, new, type = "response")', "fit.predict(new).estimate"),
    same(
        'predict(m, new, type = "response", re.form = NA)',
        'fit.predict(new, groups="typical").estimate',
    ),
    differs('predict(m, new, type = "response", re.form = NA)', 'fit.predict(new[["x"]]).estimate'),
    same("predict(m, new)", 'fit.predict(new, "linear_predictor").estimate'),
    fitting(
        "m <- glmmTMB(y ~ x + (1 | g), d, dispformula = ~ z + offset(o), family = beta_family())",
        f'"y ~ x + (1 | g) | z + offset(-o)", {BETA}, {LAPLACE}',
    ),
    same(TMB, OURS),
    fitting(
        "m <- glmmTMB(cbind(k, n - k) ~ x, d, family = betabinomial())",
        '"cbind(k, n - k) ~ x", family="beta_binomial"',
    ),
    same(TMB, OURS),
    fitting(
        "m <- glmmTMB(k / n ~ x, d, weights = n, family = betabinomial())",
        '"k / n ~ x", trials="n", family="beta_binomial"',
    ),
    same(TMB, OURS),
    fitting(
        "m <- glmmTMB(cbind(k0, n - k0) ~ x, d, ziformula = ~z, family = betabinomial())",
        '"k0 ~ x", trials="n", family="zero_inflated_beta_binomial", submodels={"zero": "z"}',
    ),
    same(TMB, OURS),
    fitting(
        "m <- glmmTMB(y0 ~ x, d, ziformula = ~z, family = beta_family())",
        '"y0 ~ x", family="zero_inflated_beta", submodels={"zero": "z"}',
    ),
    same(TMB, OURS),
    same('predict(m, new, type = "response")', "fit.predict(new).estimate"),
    same('predict(m, new, type = "conditional")', 'fit.predict(new, "mu").estimate'),
    same('predict(m, new, type = "zprob")', 'fit.predict(new, "zero").estimate'),
    fitting(
        "m <- glmmTMB(y0 ~ x, d, ziformula = ~1, family = beta_family())",
        '"y0 ~ x", family="zero_inflated_beta", submodels={"zero": "1"}',
    ),
    same(TMB, OURS),
    fitting(
        "m <- glmmTMB(y0 ~ x, d, ziformula = ~., family = beta_family())",
        '"y0 ~ x", family="zero_inflated_beta"',
    ),
    same(TMB, OURS),
    fitting("m <- glmmTMB(y01 ~ x, d, family = ordbeta())", '"y01 ~ x", family="ordered_beta"'),
    same(TMB, OURS),
    same('predict(m, new, type = "response")', 'fit.predict(new, "mu").estimate'),
    differs('predict(m, new, type = "response")', "fit.predict(new).estimate"),
    same(
        "qlogis(family_params(m))",
        'fit.parameters().estimate[["lower_cutpoint", "upper_cutpoint"]]',
    ),
    do("m <- glmmTMB(anxiety ~ stress, stress, dispformula = ~stress, family = beta_family())"),
    do("", STRESS),
    same(TMB, OURS),
]

GLM = [
    fitting(
        "m <- glm(cbind(k, n - k) ~ x, binomial, d)", '"cbind(k, n - k) ~ x", family="binomial"'
    ),
    same("coef(summary(m))[, -3]", 'fit.coefficients()[["estimate", "se", "p_value"]].T'),
    same("logLik(m)", "fit.log_likelihood"),
    same("confint(m)", 'fit.coefficients(interval="profile")[["lower", "upper"]].T'),
    fitting("m <- glm(yes ~ x, binomial, d)", '"yes ~ x", family="binomial"'),
    same("c(coef(m), logLik(m))", OURS),
    fitting("m <- glm(y01 ~ x, quasibinomial, d)", '"y01 ~ x", family="fractional"'),
    same("c(coef(m), sqrt(diag(sandwich::sandwich(m))))", f"[*{SIGNED}, *{SE}]"),
    differs("sqrt(diag(vcov(m)))", SE),
    fitting(
        "m <- glmer(yes ~ x + (1 | g), d, binomial)",
        f'"yes ~ x + (1 | g)", family="binomial", {LAPLACE}',
    ),
    same("c(fixef(m), logLik(m))", OURS, 2e-3),
    fitting(
        "m <- glmer(yes ~ x + (1 | g), d, binomial, nAGQ = 25)",
        '"yes ~ x + (1 | g)", family="binomial"',
    ),
    same("c(fixef(m), logLik(m))", OURS),
    same("sqrt(VarCorr(m)$g)", 'fit.parameters().estimate["sd(Intercept | g)"]'),
    fitting(
        "m <- glmer(cbind(k, n - k) ~ x + (1 | g), d, binomial, nAGQ = 25)",
        '"cbind(k, n - k) ~ x + (1 | g)", family="binomial"',
    ),
    same("fixef(m)", SIGNED),
    differs("logLik(m)", "fit.log_likelihood"),
]

BINOMIAL = 'smf.glm("k + I(n - k) ~ x", d, family=sm.families.Binomial())'
COUNTS = '"cbind(k, n - k) ~ x", family="binomial"'

STATSMODELS = [
    fitting(
        'm = BetaModel.from_formula("y ~ x", d, exog_precision_formula="z").fit(disp=0)',
        f'"y ~ x | z", {BETA}',
    ),
    same("[*m.params, *m.bse, m.llf]", f"[*{SIGNED}, *{SE}, fit.log_likelihood]"),
    same("m.predict(new)", "fit.predict(new).estimate"),
    fitting(f"m = {BINOMIAL}.fit()", COUNTS),
    same("[*m.params, *m.bse, m.llf]", f"[*{SIGNED}, *{SE}, fit.log_likelihood]"),
    same("m.conf_int()", 'fit.coefficients()[["lower", "upper"]]'),
    same("m.pvalues", "fit.coefficients().p_value"),
    same("m.predict(new)", "fit.predict(new).estimate"),
    fitting(f'm = {BINOMIAL}.fit(cov_type="HC0")', f'{COUNTS}, covariance="sandwich"'),
    same("m.bse", SE),
    fitting(
        f'm = {BINOMIAL}.fit(cov_type="cluster", cov_kwds={{"groups": d.g.factorize()[0]}})',
        f'{COUNTS}, cluster="g"',
    ),
    same("m.bse", f"{SE} * np.sqrt((len(d) - 1) / (len(d) - 2))"),
    fitting(
        'm = smf.glm("y01 ~ x", d, family=sm.families.Binomial()).fit(cov_type="HC0")',
        '"y01 ~ x", family="fractional"',
    ),
    same("[*m.params, *m.bse]", f"[*{SIGNED}, *{SE}]"),
    do(
        'm = BetaModel.from_formula("anxiety ~ stress", stress, exog_precision_formula="stress")',
        STRESS,
    ),
    same("[*(m := m.fit(disp=0)).params, m.llf]", OURS),
]

INFLATED = '"y01 ~ x", family="zero_one_inflated_beta", submodels={"zero": "z", "one": "z"}'

GAMLSS = [
    fitting(
        "m <- gamlss(y01 ~ x, nu.formula = ~z, tau.formula = ~z, family = BEINF, data = d, "
        "c.crit = 1e-9, n.cyc = 500)",
        INFLATED,
    ),
    same(
        'c(coef(m), coef(m, "nu"), coef(m, "tau"), logLik(m))',
        '[*fit.coefficients().estimate[["mean", "zero", "one"]], fit.log_likelihood]',
    ),
    same('fitted(m, "sigma")[1]^2', 'fit.parameters().estimate["rho"]'),
]

# Both sides sample, under different priors: 0.03 is about a quarter of a standard error.
SAMPLED, STAN = 0.03, "chains = 2, iter = 4000, seed = 1, refresh = 0"

BRMS = [
    fitting(
        f"m <- brm(bf(y ~ x, phi ~ z), d, family = Beta(), {STAN})",
        f'"y ~ x | z", {BETA}',
        "seed=1",
    ),
    same('fixef(m)[c("Intercept", "x", "phi_Intercept", "phi_z"), 1]', SIGNED, SAMPLED),
    fitting(
        f"m <- brm(y01 ~ x, d, family = zero_one_inflated_beta(), {STAN})",
        '"y01 ~ x", family="zero_one_inflated_beta", submodels={"zero": "1", "one": "1"}',
        "seed=1",
    ),
    do("", 'zero, one = fit.parameters().estimate[["zero", "one"]]'),
    same(
        'c(fixef(m)[, 1], posterior_summary(m)[c("zoi", "coi"), 1])',
        '[*fit.coefficients().estimate["mean"], zero + one, one / (zero + one)]',
        SAMPLED,
    ),
]

# FlexReg, robustbetareg and ordbetareg are not on conda-forge.
PARTS = '"cbind(a, b, c) ~ x"'

DIRICHLETREG = [
    do(
        "d <- transform(d, a = 1 - y, b = y * w / 5, c = y * (1 - w / 5))",
        "d = d.assign(a=1 - d.y, b=d.y * d.w / 5, c=d.y * (1 - d.w / 5))",
    ),
    do('d$Y <- DR_data(d[c("a", "b", "c")])'),
    fitting(
        'm <- DirichReg(Y ~ x | z, d, model = "alternative")',
        '"cbind(a, b, c) ~ x | z", family="dirichlet"',
    ),
    same("c(unlist(coef(m)), logLik(m))", f"[*{SIGNED}, fit.log_likelihood]"),
    same("sqrt(diag(vcov(m)))", SE),
    same("t(predict(m, new))", "fit.predict(new).estimate"),
    fitting(
        "m <- multinom(cbind(a, b, c) ~ x, d, reltol = 1e-12)",
        f'{PARTS}, family="fractional_multinomial"',
    ),
    same("t(coef(m))", SIGNED),
    differs("sqrt(diag(vcov(m)))", SE),
    do("d <- transform(d, a = n - k, b = k, c = w)", "d = d.assign(a=d.n - d.k, b=d.k, c=d.w)"),
    fitting(
        "m <- multinom(cbind(a, b, c) ~ x, d, reltol = 1e-12)", f'{PARTS}, family="multinomial"'
    ),
    same("t(coef(m))", SIGNED),
    same("sqrt(diag(vcov(m)))", SE),
    differs("logLik(m)", "fit.log_likelihood"),
]

OUR_SIDE_ONLY = [
    do("", 'br.fit("y ~ x", d, family="flexible_beta", priors="vague")'),
    do("", 'br.fit("y ~ x | z", d, family="variance_inflated_beta", links={"mean": "probit"})'),
    do("", f"br.fit({INFLATED.replace('_beta', '_flexible_beta')}, data=d, chains=4, draws=2500)"),
    do(
        "",
        'fit = br.fit("k ~ x | z", d, trials="n", family="flexible_beta_binomial", priors="vague")',
    ),
    do("", "fit.waic(), fit.loo(), fit.r_squared(), fit.check(), fit.diagnostics()"),
    do("", "fit.simulate(draws=1000)"),
    do(
        "",
        "br.distributions.flexible_beta_binomial(mean=0.3, phi=5, mixing=0.4, gap=0.6, trials=9)",
    ),
    do("", 'br.fit("y ~ x", d, family="beta", method="lmdpde", tuning=0.1)'),
    do("", 'br.fit("y ~ x", d, family="beta", method="mdpde")'),
    do("", 'br.fit("I(100 * y01) ~ x", d, family="ordered_beta", bounds=(0, 100))'),
]

PEERS = {
    "betareg": Peer("R", ("betareg", "lmtest"), BETAREG),
    "glmmTMB": Peer("R", ("glmmTMB",), GLMMTMB),
    "lme4": Peer("R", ("lme4", "sandwich"), GLM),
    "DirichletReg": Peer("R", ("DirichletReg", "nnet"), DIRICHLETREG),
    "statsmodels": Peer("python", ("statsmodels",), STATSMODELS),
    "gamlss": Peer("R", ("gamlss",), GAMLSS),
    "brms": Peer("R", ("brms",), BRMS),
    "others": Peer(None, (), OUR_SIDE_ONLY),
}

# Reference values for means, contrasts, tests of terms and pooling, from R's packages.
#
#     Rscript benchmarks/table_references.R path/to/carrot.csv tests/data/tables.json
#
# Each case says how boundreg asks for the same table. Rows are in boundreg's order.

suppressMessages({
  library(glmmTMB)
  library(betareg)
  library(emmeans)
  library(marginaleffects)
  library(mice)
})
options(marginaleffects_safe = FALSE)
set.seed(1)
paths <- commandArgs(trailingOnly = TRUE)
bundled <- function(name) {
  read.csv(file.path("src/boundreg/datasets", paste0(name, ".csv")), stringsAsFactors = TRUE)
}

cases <- list()
add <- function(fit, name, source, ask, arguments, ...) {
  cases[[length(cases) + 1]] <<- list(
    name = paste(fit, name, sep = ": "), fit = fit, source = source, ask = ask,
    arguments = arguments, columns = lapply(list(...), function(x) I(unname(x)))
  )
}
nothing <- setNames(list(), character())

add_means <- function(fit, name, arguments, grid) {
  found <- as.data.frame(summary(grid))
  add(fit, name, "emmeans", "means", arguments,
      estimate = found[[attr(summary(grid), "estName")]], se = found$SE)
}

add_contrasts <- function(fit, name, arguments, contrasts, adjust = "none", rows = TRUE) {
  found <- summary(contrasts, adjust = adjust, infer = TRUE)
  size <- found[[attr(found, "estName")]]
  columns <- list(estimate = size, se = found$SE, p_value = found$p.value)
  # Its intervals under the stepwise methods are Bonferroni's, and ours are left as they are.
  if (adjust %in% c("none", "tukey", "mvt")) {
    columns[c("lower", "upper")] <- found[attr(found, "clNames")]
  }
  do.call(add, c(list(fit, name, "emmeans", "effects", arguments), lapply(columns, `[`, rows)))
}

add_averages <- function(fit, name, ask, arguments, found) {
  add(fit, name, "marginaleffects", ask, arguments, estimate = found$estimate, se = found$std.error)
}

add_terms <- function(fit, source, arguments, statistic, df) {
  add(fit, source, source, "anova", arguments,
      statistic = statistic, df = df, p_value = pchisq(statistic, df, lower.tail = FALSE))
}

# The weights of each level less each earlier one, by the earlier one: 2 - 1, 3 - 1, ..., 3 - 2.
pairs_of <- function(count) {
  as.data.frame(apply(combn(count, 2), 2, function(pair) diag(count)[, pair] %*% c(-1, 1)))
}

dropped <- function(model, term) drop1(model, term, test = "Chisq")[term, c("LRT", "Df")]

# A balanced factorial, on which all the ways of averaging agree.
carrot <- read.csv(paths[1], stringsAsFactors = TRUE)
whole <- glmmTMB(cbind(y, n - y) ~ trt * gen + block, carrot, family = betabinomial)
grid <- regrid(ref_grid(whole))
means_of <- function(...) suppressMessages(emmeans(grid, ...))
genotypes <- means_of("gen")
add_means("carrot", "treatments", list(variables = "trt"), means_of("trt"))
add_means("carrot", "genotypes", list(variables = "gen"), genotypes)
add_means("carrot", "cells", list(variables = c("gen", "trt")), means_of(c("trt", "gen")))
for (adjust in c("holm", "BH", "mvt")) {
  ours <- c(holm = "holm", BH = "bh", mvt = "tukey")[[adjust]]
  add_contrasts("carrot", paste("pairs,", ours),
                list(variable = "gen", contrast = "pairwise", adjust = ours),
                contrast(genotypes, pairs_of(16)), adjust)
}
add_contrasts("carrot", "dunnett", list(variable = "gen", reference = "G06", adjust = "dunnett"),
              contrast(genotypes, "trt.vs.ctrl", ref = 6), "mvt")
add_contrasts("carrot", "interaction", list(variable = c("gen", "trt")),
              contrast(means_of(c("gen", "trt")), interaction = "trt.vs.ctrl"))
add_contrasts("carrot", "by two columns", list(variable = "trt", by = c("block", "gen")),
              contrast(means_of("trt", by = c("gen", "block")), "trt.vs.ctrl"))
add_contrasts("carrot", "holm in each treatment",
              list(variable = "gen", by = "trt", adjust = "holm", separately = TRUE),
              contrast(means_of("gen", by = "trt"), "trt.vs.ctrl"), "holm")
own <- list(old = c(rep(1 / 2, 2), rep(-1 / 14, 14)), last = c(rep(0, 14), -1, 1))
add_contrasts("carrot", "own contrasts", list(variable = "gen", contrast = own),
              contrast(genotypes, own))
logs <- update(regrid(genotypes, transform = "log"), type = "response")
add_contrasts("carrot", "ratios", list(variable = "gen", scale = "ratio"),
              contrast(logs, "trt.vs.ctrl"))
additive <- update(whole, . ~ trt + gen + block)
ratios <- rbind(dropped(additive, "trt"), dropped(additive, "gen"), dropped(whole, "block"),
                dropped(whole, "trt:gen"))
add_terms("carrot", "drop1", nothing, ratios$LRT, ratios$Df)
wald <- car::Anova(whole)
add_terms("carrot", "car", list(test = "wald"), wald$Chisq, wald$Df)

# Unbalanced, where equal weights are emmeans's and observed ones marginaleffects's.
plots <- bundled("cbpp")
plots$large <- plots$size > 14
uneven <- glm(cbind(incidence, size - incidence) ~ period * large, binomial, plots)
grid <- regrid(ref_grid(uneven))
add_means("herds", "equal weights", list(variables = "period", weights = "equal"),
          means_of("period"))
add_contrasts("herds", "tukey, equal weights",
              list(variable = "period", weights = "equal", adjust = "tukey"),
              contrast(means_of("period"), pairs_of(4)), "mvt")
add_averages("herds", "observed weights", "means", list(variables = "period"),
             avg_predictions(uneven, variables = "period"))
add_averages("herds", "risk ratios", "effects", list(variable = "period", scale = "ratio"),
             avg_comparisons(uneven, variables = "period", comparison = "ratioavg"))
ratios <- car::Anova(uneven)
add_terms("herds", "car", nothing, ratios$`LR Chisq`, ratios$Df)

mixed <- glmmTMB(cbind(incidence, size - incidence) ~ period + large + (1 | herd), plots,
                 family = binomial)
ratios <- drop1(mixed, test = "Chisq")[-1, ]
add_terms("mixed", "drop1", nothing, ratios$LRT, ratios$Df)

shares <- glm(incidence / size ~ period * large, quasibinomial, plots)
wald <- car::Anova(shares, test.statistic = "Wald", vcov. = sandwich::sandwich(shares))
add_terms("fractional", "car", nothing, wald$Chisq, wald$Df)

# A number in an interaction, and a formula for the dispersion.
reading <- bundled("reading")
scores <- betareg(accuracy ~ dyslexia * iq | dyslexia, reading, hessian = TRUE)
add_averages("reading", "means", "means", list(variables = "dyslexia"),
             avg_predictions(scores, variables = "dyslexia"))
add_averages("reading", "means at values", "means", list(variables = list(iq = c(-1, 0, 1))),
             avg_predictions(scores, variables = list(iq = c(-1, 0, 1))))
add_averages("reading", "difference of slopes", "effects", list(variable = c("iq", "dyslexia")),
             avg_slopes(scores, variables = "iq", by = "dyslexia", hypothesis = "b2 - b1 = 0",
                        newdata = datagrid(dyslexia = unique, grid_type = "counterfactual")))
likelihood <- function(formula) as.numeric(logLik(betareg(formula, reading)))
both <- likelihood(accuracy ~ dyslexia + iq | dyslexia)
ratios <- 2 * c(both - likelihood(accuracy ~ iq | dyslexia),
                both - likelihood(accuracy ~ dyslexia | dyslexia),
                logLik(scores) - both,
                logLik(scores) - likelihood(accuracy ~ dyslexia * iq))
add_terms("reading", "betareg", nothing, ratios, rep(1, 4))

# Five imputations of every fourth haemoglobin.
litters <- bundled("litters")[c("R", "N", "hb", "grp")]
litters$grp <- factor(litters$grp)
litters$hb[seq(1, nrow(litters), 4)] <- NA
imputed <- mice(litters, m = 5, printFlag = FALSE)
fits <- with(imputed, glm(cbind(R, N - R) ~ hb + grp, binomial))
pooled <- pool(fits)
found <- summary(pooled, conf.int = TRUE)
add("imputed", "coefficients", "mice", "coefficients", nothing,
    estimate = found$estimate, se = found$std.error, lower = found$conf.low,
    upper = found$conf.high, p_value = found$p.value, df = found$df,
    missing_information = pooled$pooled$fmi)
each <- lapply(1:5, function(m) {
  avg_comparisons(fits$analyses[[m]], variables = "grp", newdata = complete(imputed, m))
})
found <- lapply(1:3, function(row) {
  pool.scalar(sapply(each, function(e) e$estimate[row]),
              sapply(each, function(e) e$std.error[row]^2), n = nrow(litters), k = 5)
})
part <- function(name) sapply(found, `[[`, name)
add("imputed", "effects", "mice", "effects", list(variable = "grp"),
    estimate = part("qbar"), se = sqrt(part("t")),
    p_value = 2 * pt(-abs(part("qbar")) / sqrt(part("t")), part("df")))
joint <- c(D1(fits, with(imputed, glm(cbind(R, N - R) ~ grp, binomial)))$result[1],
           3 * D1(fits, with(imputed, glm(cbind(R, N - R) ~ hb, binomial)))$result[1])
add("imputed", "D1", "mice", "anova", nothing, statistic = joint, df = c(1, 3))

packages <- c("glmmTMB", "betareg", "emmeans", "marginaleffects", "car", "mice")
result <- list(
  versions = as.list(sapply(packages, function(name) format(packageVersion(name)))),
  imputed_hb = lapply(1:5, function(m) complete(imputed, m)$hb),
  cases = cases
)
jsonlite::write_json(result, paths[2], auto_unbox = TRUE, digits = I(9))

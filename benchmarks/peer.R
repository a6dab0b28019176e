# The R peers' side: `Rscript peer.R WORK TABLE FORMULA` prints seconds for each fit.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2])
formula <- as.formula(arguments[3])
suppressMessages(library(arguments[1], character.only = TRUE))

if (arguments[1] == "glmmTMB") {
  seconds <- system.time(glmmTMB(formula, data, family = betabinomial()))[["elapsed"]]
} else {
  features <- split(data, data$feature)
  seconds <- system.time(
    for (rows in features) suppressWarnings(betabin(formula, ~1, rows))
  )[["elapsed"]] / length(features)
}
cat(seconds, "\n")

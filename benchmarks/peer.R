# The R peers' side: `Rscript peer.R PACKAGE TABLE FORMULA` prints seconds for each fit.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2], stringsAsFactors = TRUE)
formula <- as.formula(arguments[3])
suppressMessages(library(arguments[1], character.only = TRUE))

fit <- switch(arguments[1],
  glmmTMB = function(rows) glmmTMB(formula, rows, family = betabinomial()),
  aod = function(rows) betabin(formula, ~1, rows),
  mgcv = function(rows) {
    bam(formula, betar(), rows, discrete = TRUE)
  },
  DirichletReg = function(rows) {
    rows$parts <- DR_data(rows[grep("^part", names(rows))])
    do.call(DirichReg, list(formula, rows, model = "alternative"))
  }
)
tables <- if (is.null(data$feature)) list(data) else split(data, data$feature)
seconds <- system.time(for (rows in tables) suppressWarnings(fit(rows)))[["elapsed"]]
cat(seconds / length(tables), "\n")

# Writes bias.json: metafor 3.8.1's results for the published literatures of the metadat package,
# as collected in literatures.csv. Run from this folder, with that file's path as the argument.
# The selection model needs the numDeriv package.
library(metafor)
all <- read.csv(commandArgs(TRUE)[1])
quietly <- function(x) tryCatch(x, error = function(e) NULL, warning = function(w) NULL)
results <- lapply(split(all, all$literature), function(d) {
  tight <- list(threshold = 1e-10, maxiter = 1000)
  fit <- quietly(rma(estimate, sei = se, data = d, control = tight))
  side <- if (length(fit) && fit$beta[1] < 0) "less" else "greater"
  egger <- quietly(regtest(fit))
  pet <- coef(summary(lm(estimate ~ se, d, weights = 1 / se^2)))[1, 1:2]
  peese <- coef(summary(lm(estimate ~ I(se^2), d, weights = 1 / se^2)))[1, 1:2]
  step <- quietly(selmodel(rma(estimate, sei = se, data = d, method = "ML"), "stepfun", side, steps = 0.025))
  list(reml = if (length(fit)) c(fit$beta[1], fit$se, sqrt(fit$tau2), fit$QE, fit$I2 / 100),
       egger = if (length(egger)) egger$zval, pet = unname(pet), peese = unname(peese),
       selection = if (length(step)) c(step$beta[1], step$se, sqrt(step$tau2), step$delta[2], step$LRTp))
})
writeLines(jsonlite::toJSON(results, auto_unbox = TRUE, digits = 8, null = "null", na = "null"), "bias.json")

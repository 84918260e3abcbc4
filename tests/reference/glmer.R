# Writes glmer.json: data sets of the paper's design, fitted by lme4 1.1. Run from this folder.
library(lme4)
set.seed(4)
sex <- rep(0:1, each = 40); condition <- rep(rep(0:1, each = 20), 2); id <- factor(1:80)
cases <- Map(function(effect, sd) {
  y <- rbinom(80, 25, plogis(rnorm(80, 0, sd) + effect * sex * condition))
  fit <- function(points) unname(coef(summary(suppressMessages(
    glmer(cbind(y, 25 - y) ~ sex * condition + (1 | id), family = binomial, nAGQ = points))))[4, 1:2])
  list(sex = sex, condition = condition, y = y, laplace = fit(1), quadrature = fit(15))
}, rep(c(0, 1, 2), 3), rep(c(0, 0.5, 1), each = 3))
writeLines(jsonlite::toJSON(cases, digits = 6), "glmer.json")

# Writes glmer_widths.json. With a large effect and SD, glmer's finite-difference Hessian often
# collapses, which is why the published GLMM intervals are too narrow there.
widths <- t(replicate(400, {
  y <- rbinom(80, 25, plogis(rnorm(80) + 2 * sex * condition))
  fit <- suppressWarnings(glmer(cbind(y, 25 - y) ~ sex * condition + (1 | id), family = binomial))
  3.92 * sqrt(suppressWarnings(c(vcov(fit)[4, 4], vcov(fit, use.hessian = FALSE)[4, 4])))
}))
writeLines(jsonlite::toJSON(auto_unbox = TRUE, list(default = mean(widths[, 1]),
  without_hessian = mean(widths[, 2]), collapsed = mean(widths[, 1] < widths[, 2] / 2))), "glmer_widths.json")

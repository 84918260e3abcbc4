# Recomputes bayesmeta.json from the studies and priors in it, and prints the largest differences.
# With the argument "write" it replaces the file. Run from this folder with bayesmeta 3.4.
library(bayesmeta)
cases <- jsonlite::read_json("bayesmeta.json")

tau_prior <- function(prior) switch(prior$family,
  "half-normal" = function(t) dhalfnormal(t, scale = prior$scale),
  "half-cauchy" = function(t) dhalfcauchy(t, scale = prior$scale),
  "exponential" = function(t) dexp(t, rate = 1 / prior$scale),
  "jeffreys" = "Jeffreys", "uniform" = "uniform")
summary_of <- function(x) as.list(setNames(x[c("mean", "sd", "median", "95% lower", "95% upper")],
  c("mean", "sd", "median", "lower", "upper")))

recomputed <- function(case) {
  y <- sapply(case$studies, `[[`, "estimate")
  se <- sapply(case$studies, `[[`, "se")
  start <- if (is.list(case$effect_prior)) unlist(case$effect_prior) else c(mean = NA, sd = NA)
  fit <- bayesmeta(y, se, mu.prior = start, tau.prior = tau_prior(case$tau_prior),
    interval.type = "central", delta = 0.0002)
  new <- list(effect = summary_of(fit$summary[, "mu"]), tau = summary_of(fit$summary[, "tau"]),
    next_prior = summary_of(fit$summary[, "theta"]), prob_below_zero = fit$pposterior(mu = 0),
    bf01_effect_zero = fit$bayesfactor["actual", "mu=0"], bf01_tau_zero = fit$bayesfactor["actual", "tau=0"],
    weights = as.list(unname(fit$weights)), shrinkage = lapply(seq_along(y), function(i) summary_of(fit$theta[, i])))
  if (length(y) > 1) new$reml <- with(metafor::rma(y, sei = se, control = list(threshold = 1e-10)),
    list(tau = sqrt(tau2), estimate = c(beta), se = se, q = QE, q_p = QEp))
  gaps <- sapply(c("effect", "tau", "next_prior"), function(k) max(abs(unlist(new[[k]]) - unlist(case[[k]]))) / case[[k]]$sd)
  cat(case$name, "differs by at most", signif(max(gaps), 2), "SD\n")
  case[names(new)] <- new
  case
}
cases <- lapply(cases, recomputed)
if ("write" %in% commandArgs(TRUE))
  jsonlite::write_json(cases, "bayesmeta.json", auto_unbox = TRUE, digits = I(9), null = "null", na = "null")

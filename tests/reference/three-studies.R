# Recomputes three-studies.json from the simulated studies in three-studies.csv, and prints the
# largest differences. With the argument "write" it replaces the file. Run from this folder with
# rjags 4-13 and JAGS 4.3.1.
library(rjags)
load.module("glm", quiet = TRUE)
people <- read.csv("three-studies.csv")
cases <- jsonlite::read_json("three-studies.json")

model <- "model {
  effect ~ dnorm(0, 1 / prior_sd^2)
  for (k in 1:studies) {
    for (j in 1:3) { b[k, j] ~ dnorm(0, 0.01) }
    spread[k] ~ dnorm(0, 0.25) T(0, )
  }
  for (i in 1:length(correct)) {
    own[i] ~ dnorm(0, 1 / spread[study[i]]^2)
    logit(p[i]) <- b[study[i], 1] + b[study[i], 2] * sex[i] + b[study[i], 3] * condition[i] +
      effect * sex[i] * condition[i] + own[i]
    correct[i] ~ dbin(p[i], trials[i])
  }
}"

recomputed <- function(case) {
  d <- people[people$study %in% unlist(case$studies), c("study", "sex", "condition", "correct", "trials")]
  d$study <- as.integer(factor(d$study))
  seeds <- lapply(1:3, function(k) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = k))
  fit <- jags.model(textConnection(model), c(d, studies = max(d$study), prior_sd = case$prior$sd), seeds, 3, quiet = TRUE)
  update(fit, 2000, progress.bar = "none")
  chains <- coda.samples(fit, "effect", 30000, progress.bar = "none")
  x <- unlist(chains)
  new <- round(c(mean = mean(x), sd = sd(x), setNames(quantile(x, c(0.5, 0.025, 0.975)), c("median", "lower", "upper"))), 4)
  cat("Studies", unlist(case$studies), "differ by at most", signif(max(abs(new - unlist(case$effect))) / sd(x), 2), "SD\n")
  modifyList(case, list(effect = as.list(new), effective_draws = round(unname(effectiveSize(chains)))))
}
cases <- lapply(cases, recomputed)
if ("write" %in% commandArgs(TRUE)) jsonlite::write_json(cases, "three-studies.json", auto_unbox = TRUE)

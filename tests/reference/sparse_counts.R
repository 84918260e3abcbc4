# Writes sparse_counts.json: long JAGS runs of random-effects models with exact count likelihoods.
# Run from this folder with R 4.2, rjags 4-13 and JAGS 4.3.1.
library(rjags)
set.seed(1)

likelihoods <- list(
  # The conditional likelihood, written out as a categorical over the treatment group's events.
  "odds-ratio" = "for (u in 1:U) { w[i, u] <- ways[i, u] * exp((u - 1 - events1[i]) * theta[i]) }
                  pick[i] ~ dcat(w[i, ])",
  # A flat prior on the log of the larger risk is a flat prior on the log baseline risk.
  "risk-ratio" = "top[i] ~ dunif(-30, 0)
                  events1[i] ~ dbin(exp(top[i] + min(theta[i], 0)), n1[i])
                  events2[i] ~ dbin(exp(top[i] - max(theta[i], 0)), n2[i])",
  "proportion" = "events[i] ~ dbin(ilogit(theta[i]), n[i])",
  "rate" = "events[i] ~ dpois(exp(theta[i]) * exposure[i])")

cases <- list(
  list(measure = "odds-ratio", sd = 4, scale = 0.5, studies = data.frame(
    events1 = c(14, 16, 3, 9, 4, 0), n1 = c(61, 28, 18, 54, 36, 50),
    events2 = c(15, 19, 8, 29, 11, 3), n2 = c(20, 28, 12, 54, 36, 34))),
  list(measure = "odds-ratio", sd = 4, scale = 0.5, studies = data.frame(
    events1 = c(0, 1, 0, 0, 2, 0, 1), n1 = c(20, 45, 30, 100, 80, 15, 60),
    events2 = c(4, 0, 2, 1, 5, 0, 3), n2 = c(20, 40, 35, 95, 85, 15, 30))),
  list(measure = "odds-ratio", sd = 4, scale = 1, studies = data.frame(
    events1 = c(0, 0), n1 = c(20, 30), events2 = c(4, 1), n2 = c(20, 30))),
  list(measure = "risk-ratio", sd = 2, scale = 0.5, studies = data.frame(
    events1 = c(0, 3, 1, 10, 0), n1 = c(25, 40, 100, 10, 60),
    events2 = c(3, 0, 6, 8, 2), n2 = c(25, 45, 110, 10, 50))),
  list(measure = "proportion", sd = 2, scale = 1, studies = data.frame(
    events = c(0, 1, 0, 5, 2, 0), n = c(12, 40, 100, 25, 60, 8))),
  list(measure = "rate", sd = 3, scale = 1, studies = data.frame(
    events = c(0, 2, 1, 0, 9), exposure = c(40, 55, 10, 200, 120))))

summarise <- function(x) list(mean = mean(x), sd = sd(x), median = median(x),
  lower = unname(quantile(x, 0.025)), upper = unname(quantile(x, 0.975)))

results <- lapply(cases, function(case) {
  s <- case$studies
  data <- c(as.list(s), list(k = nrow(s), sd = case$sd, scale = case$scale))
  if (case$measure == "odds-ratio") {
    total <- s$events1 + s$events2
    U <- max(total) + 1
    ways <- t(sapply(seq_len(nrow(s)), function(i) dhyper(0:(U - 1), s$n1[i], s$n2[i], total[i])))
    data <- c(data[c("k", "sd", "scale", "events1")], list(U = U, ways = ways, pick = s$events1 + 1))
  }
  code <- sprintf("model {
    mu ~ dnorm(0, 1 / sd^2); tau ~ dnorm(0, 1 / scale^2) T(0, ); new ~ dnorm(mu, 1 / tau^2)
    for (i in 1:k) { z[i] ~ dnorm(0, 1); theta[i] <- mu + tau * z[i]
    %s } }", likelihoods[[case$measure]])
  inits <- lapply(1:2, function(i) c(list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = i),
    if (case$measure == "risk-ratio") list(top = rep(-1, nrow(s)))))
  model <- jags.model(textConnection(code), data, inits, n.chains = 2, quiet = TRUE)
  update(model, 2000, progress.bar = "none")
  runs <- coda.samples(model, c("mu", "tau", "new", "theta"), 1.2e6, thin = 2, progress.bar = "none")
  draws <- as.matrix(runs)
  c(case, list(effect = summarise(draws[, "mu"]), tau = summarise(draws[, "tau"]),
    next_prior = summarise(draws[, "new"]), first_study = summarise(draws[, "theta[1]"]),
    last_study = summarise(draws[, sprintf("theta[%d]", nrow(s))]),
    effective_draws = round(min(effectiveSize(runs)))))
})
writeLines(jsonlite::toJSON(results, auto_unbox = TRUE, digits = 5), "sparse_counts.json")

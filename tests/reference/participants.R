# Writes participants.json: simulated studies, with long JAGS runs of their models under two priors.
# Run from this folder with R 4.2, rjags 4-13 and JAGS 4.3.1.
library(rjags)
load.module("glm", quiet = TRUE)
set.seed(3)

study <- function(sizes, trials, beta, sd, family = "binomial") {
  cell <- rep(seq_along(sizes), sizes) - 1
  d <- data.frame(id = seq_along(cell), a = cell %% 2, b = cell %/% 2, age = round(rnorm(length(cell), 40, 9)))
  d$n <- sample(c(trials, trials), nrow(d), TRUE)
  draw(d, with(d, beta[1] + beta[2] * a + beta[3] * a * b + beta[4] * (age - 40)) + rnorm(nrow(d), 0, sd), family)
}
within <- function(people, trials, beta, sds, family = "binomial") {
  d <- expand.grid(a = 0:1, id = 1:people)
  d$b <- d$id %% 2; d$n <- trials
  u <- sapply(sds, function(s) rnorm(people, 0, s))[d$id, ]
  draw(d, with(d, beta[1] + beta[2] * a + beta[3] * a * b + u[, 1] + u[, 2] * (a - 0.5)), family)
}
draw <- function(d, eta, family) {
  d$y <- if (family == "binomial") rbinom(nrow(d), d$n, plogis(eta)) else rpois(nrow(d), d$n * exp(eta))
  d
}
emptied <- function(d, rows) { d$y[rows] <- 0; d }
crossed <- expand.grid(item = 1:8, id = 1:16)
crossed$a <- crossed$id %% 2; crossed$n <- 1
crossed <- draw(crossed, with(crossed, a + rnorm(16, 0, 0.7)[id] + rnorm(8, 0, 0.7)[item]), "binomial")

cases <- list(
  list(name = "few participants", effect = c("a", "b"), data = study(rep(3, 4), 25, c(0, 0.3, 1, 0), 0.8)),
  list(name = "few trials", effect = "a", data = study(c(40, 40), 2, c(-0.3, 1, 0, 0), 1.5)),
  list(name = "unbalanced", effect = c("a", "b"), data = study(c(4, 30, 12, 6), c(3, 10, 40), c(1, 0, 0.7, 0), 1)),
  list(name = "large SD", effect = "a", data = study(c(25, 25), 10, c(0.5, 1, 0, 0), 3)),
  list(name = "no hits when treated", effect = "a", data = emptied(study(c(10, 10), 5, c(-1, 0, 0, 0), 0.5), 11:20)),
  list(name = "no hits in one cell", effect = c("a", "b"), data = emptied(study(rep(6, 4), 8, c(-0.5, 0, 0, 0), 0.5), 1:6)),
  list(name = "single trials", effect = "a", covariate = TRUE, data = study(c(15, 15), 1, c(-0.5, 1.5, 0, 0.1), 0)),
  list(name = "one sample", effect = character(), data = study(12, 10, c(1.5, 0, 0, 0), 1)),
  list(name = "overdispersed counts", family = "poisson", effect = "a", covariate = TRUE,
       data = study(c(20, 14), c(1, 2, 5), c(0.5, 0.4, 0, 0.02), 0.7, "poisson")),
  list(name = "rare counts", family = "poisson", effect = "a", data = study(c(12, 12), 1, c(-1, 0.7, 0, 0), 0.2, "poisson")),
  list(name = "varying slopes", effect = "a", slope = TRUE, data = within(16, 15, c(0.3, 0.6, 0), c(1, 0.8))),
  list(name = "binary pairs", effect = "a", slope = TRUE, data = within(50, 1, c(-0.3, 0.9, 0), c(1.5, 0))),
  list(name = "mixed design", effect = c("a", "b"), slope = TRUE, data = within(10, 8, c(0, 0.3, 0.8), c(0.6, 0.4))),
  list(name = "counts within", family = "poisson", effect = "a", slope = TRUE,
       data = within(12, 3, c(1, 0.3, 0), c(0.5, 0.3), "poisson")),
  list(name = "crossed", effect = "a", items = TRUE, data = crossed))

fit <- function(case, prior_sd) {
  d <- case$data
  X <- switch(length(case$effect) + 1, cbind(d$n^0), cbind(d$a, 1), cbind(d$a * d$b, d$a, d$b, 1))
  if (isTRUE(case$covariate)) X <- cbind(X, (d$age - mean(d$age)) / sqrt(mean((d$age - mean(d$age))^2)))
  poisson <- identical(case$family, "poisson")
  varies <- poisson || max(d$n) > 1 || anyDuplicated(d$id) > 0
  items <- isTRUE(case$items)
  code <- sprintf("model {
    for (j in 1:p) { beta[j] ~ dnorm(0, precision[j]) }
    for (k in 1:4) { s[k] ~ dnorm(0, 1 / scale[k]^2) T(0, ) }
    for (i in 1:people) { for (k in 1:2) { u[i, k] ~ dnorm(0, 1) } }
    for (i in 1:items) { for (k in 1:2) { v[i, k] ~ dnorm(0, 1) } }
    for (i in 1:rows) {
      eta[i] <- offset + inprod(X[i, ], beta) + %s
      %s } }",
    paste(c("0", if (varies) "s[1] * u[id[i], 1]", if (isTRUE(case$slope)) "s[2] * u[id[i], 2] * w[i]",
            if (items) "s[3] * v[item[i], 1] + s[4] * v[item[i], 2] * w[i]"), collapse = " + "),
    if (poisson) "log(m[i]) <- eta[i] + log(n[i]); y[i] ~ dpois(m[i])" else "logit(m[i]) <- eta[i]; y[i] ~ dbin(m[i], n[i])")
  data <- list(X = X, p = ncol(X), precision = c(prior_sd, rep(10, ncol(X) - 1))^-2, scale = c(2, 1, 2, 1),
    people = max(d$id), items = max(1, d$item), rows = nrow(d), id = d$id, item = if (items) d$item else d$id,
    w = d$a - 0.5, y = d$y, n = d$n, offset = if (poisson) log((sum(d$y) + 0.5) / sum(d$n)) else 0)
  inits <- list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 1, beta = rep(0, ncol(X)), s = rep(0.5, 4))
  model <- suppressWarnings(jags.model(textConnection(code), data, inits, quiet = TRUE))
  update(model, 2000, progress.bar = "none")
  x <- numeric()
  repeat {
    x <- c(x, jags.samples(model, "beta", 1e5, progress.bar = "none")$beta[1, , 1])
    if ((size <- effectiveSize(x)) > 6e4 || length(x) >= 1.5e6) break
  }
  list(prior_sd = prior_sd, effective_draws = round(unname(size)), effect = list(mean = mean(x), sd = sd(x),
    median = median(x), lower = unname(quantile(x, 0.025)), upper = unname(quantile(x, 0.975))))
}

results <- lapply(cases, function(case) list(name = case$name, family = c(case$family, "binomial")[1],
  effect = I(case$effect), covariates = I(if (isTRUE(case$covariate)) "age" else character()),
  item = if (isTRUE(case$items)) "item" else "", data = as.list(case$data), fits = lapply(c(3, 0.3), fit, case = case)))
writeLines(jsonlite::toJSON(results, auto_unbox = TRUE, digits = 5), "participants.json")

# The studies ------------------------------------------------------------------------------------

if (!interactive() && length(commandArgs(TRUE))) table_file <- commandArgs(TRUE)[1]
studies <- read.csv(table_file, encoding = "UTF-8", check.names = FALSE)
if (is.null(studies[["likelihood_formula"]])) studies$likelihood_formula <- ""
studies <- studies[!is.na(studies$yi) & studies$weight >= 1e-6, ]
yi <- studies$yi
vi <- studies$vi / studies$weight  # a weight raises the likelihood to that power

log_sum <- function(x) max(x) + log(sum(exp(x - max(x))))

# The log likelihood of one effect, for each formula that the table can name.
formulas <- list(
  binomial = function(effect, n) {  # events, size
    n[1] * plogis(effect, log.p = TRUE) + (n[2] - n[1]) * plogis(-effect, log.p = TRUE)
  },
  poisson = function(effect, n) n[1] * effect - n[2] * exp(min(effect, 300)),  # events, exposure
  "two-poissons" = function(effect, n) {  # events and exposure in each group
    formulas$binomial(effect + log(n[2] / n[4]), c(n[1], n[1] + n[3]))
  },
  hypergeometric = function(effect, n) {  # events and non-events in each group
    u <- max(0, n[1] - n[4]):min(n[1] + n[2], n[1] + n[3])
    -log_sum(dhyper(u, n[1] + n[2], n[3] + n[4], n[1] + n[3], log = TRUE) + (u - n[1]) * effect)
  },
  "two-binomials" = function(effect, n) {  # the same, with a flat prior on the log baseline risk
    if (effect < 0) n <- n[c(3, 4, 1, 2)]
    at <- function(x) {  # the logit of the higher risk
      (n[1] + n[3]) * plogis(x, log.p = TRUE) + (n[2] + 1) * plogis(-x, log.p = TRUE) +
        n[4] * log(-expm1(plogis(x, log.p = TRUE) - abs(effect)))
    }
    steps <- seq(-10, 10, 0.1)
    x <- optimize(at, c(-30, 30), maximum = TRUE, tol = 1e-8)$maximum + 0.002 * sinh(steps)
    log_sum(at(x) + log(cosh(steps))) - n[3] * abs(effect)
  },
  spline = function(effect, n) {  # effects and log likelihoods in turn, then a falling parabola
    x <- n[c(TRUE, FALSE)]
    y <- n[c(FALSE, TRUE)]
    if (effect >= x[1] && effect <= x[length(x)]) return(splinefun(x, y)(effect))
    end <- if (effect < x[1]) 1:3 else length(x) - 0:2
    away <- abs(c(effect, x[end]) - x[end[1]])
    slopes <- diff(y[end]) / diff(away[-1])
    bend <- diff(slopes) / away[4]
    y[end[1]] + min(bend * away[3] - slopes[1], 0) * away[1] + min(bend, 0) * away[1]^2
  }
)

# A study's weighted log likelihood as a function, or NULL if it is normal.
curve_of <- function(i) {
  words <- strsplit(as.character(studies$likelihood_formula[i]), " ")[[1]]
  if (!length(words)) return(NULL)
  direction <- if (words[1] == "mirrored") -1 else 1
  words <- words[words != "mirrored"]
  effects <- yi[i] + 2 * studies$sei[i] * sinh(seq(-6, 6, 0.02))
  values <- sapply(direction * effects, formulas[[words[1]]], as.numeric(words[-1]))
  approxfun(effects, studies$weight[i] * pmax(values - max(values), -1e12), rule = 2)
}
curves <- lapply(seq_along(yi), curve_of)

# The model: a study's true effect is Normal(mu, tau^2), and tau is 0 if it has no prior -----------

# A bounded prior is a density of the log or the logit of its quantity.
log_prior <- function(x) with(prior, switch(family,
  flat = 0 * x,
  normal = dnorm(x, mean, sd, log = TRUE),
  "student-t" = dt((x - centre) / width, df, log = TRUE),
  "normal-mixture" = sapply(x, function(x) log_sum(log(weights) + dnorm(x, means, sds, log = TRUE))),
  gamma = shape * x - rate * exp(x),
  exponential = x - exp(x) / mean,
  lognormal = dnorm(x, log_mean, log_sd, log = TRUE),
  beta = a * plogis(x, log.p = TRUE) + b * plogis(-x, log.p = TRUE)
))

log_tau_prior <- function(tau) with(tau_prior, switch(family,
  "half-normal" = dnorm(tau, 0, scale, log = TRUE),
  "half-cauchy" = dcauchy(tau, 0, scale, log = TRUE),
  "half-t" = dt(tau / scale, df, log = TRUE),
  exponential = -tau / scale,
  lognormal = dlnorm(tau, log_mean, log_sd, log = TRUE),
  uniform = 0,
  jeffreys = 0.5 * log(sum((tau / (vi + tau^2))^2))
))

# The log likelihood of each mu from study i, with the study's own effect integrated out.
log_marginal <- function(i, mu, tau) {
  if (is.null(curves[[i]])) return(dnorm(yi[i], mu, sqrt(vi[i] + tau^2), log = TRUE))
  if (tau == 0) return(curves[[i]](mu))
  reach <- asinh(20 + 10 * tau / sqrt(vi[i]))  # a curve can be flat on one side
  steps <- seq(-reach, reach, 0.2)
  shrunk <- tau^2 / (tau^2 + vi[i])
  offsets <- sqrt(shrunk * vi[i]) * sinh(steps)
  gaps <- outer(shrunk * (yi[i] - mu), offsets, "+")
  terms <- curves[[i]](mu + gaps) + dnorm(gaps, 0, tau, log = TRUE)
  top <- terms[cbind(seq_along(mu), max.col(terms, "first"))]
  top + log(drop(exp(terms - top) %*% cosh(steps)) * sqrt(shrunk))
}

# The posterior, on a grid that closes in on it ----------------------------------------------------

chances <- c(median = 0.5, lower = (1 - level) / 2, upper = (1 + level) / 2)
along_mu <- seq(-12, 12, 0.15)
along_tau <- seq(-3.6, 3.6, 0.12)
nodes <- function(place, steps) place[1] + place[2] * sinh(steps)
finer <- function(steps) seq(min(steps), max(steps), length.out = 20 * length(steps))
refined <- function(steps, mass) {
  pmax(spline(steps, mass, xout = finer(steps))$y, 0)
}
quantiles <- function(place, steps, mass, p) {
  mass <- refined(steps, mass)
  below <- (cumsum(mass) - mass / 2) / sum(mass)
  nodes(place, approx(below, finer(steps), p, ties = "ordered", rule = 2)$y)
}
moved <- function(place, steps, mass) {
  middle <- quantiles(place, steps, mass, c(0.25, 0.5, 0.75))
  c(middle[2], (middle[3] - middle[1]) / 2)
}

mu_place <- c(if (identical(to_effect, identity)) median(yi) else 0, sum(1 / vi)^-0.5)
tau_place <- c(log(median(vi)) / 2, 1)  # of log tau
for (pass in 1:10) {
  x <- nodes(mu_place, along_mu)
  mu <- pmin(to_effect(x), 1e100)
  taus <- if (is.null(tau_prior)) 0 else exp(nodes(tau_place, along_tau))
  log_mass <- sapply(taus, function(tau) {
    Reduce(function(total, i) total + log_marginal(i, mu, tau), seq_along(yi), log_prior(x))
  }) + log(cosh(along_mu))
  if (!is.null(tau_prior)) {
    log_mass <- t(t(log_mass) + sapply(taus, log_tau_prior) + log(taus * cosh(along_tau)))
  }
  mass <- exp(log_mass - max(log_mass))
  new_mu <- moved(mu_place, along_mu, rowSums(mass))
  new_tau <- if (is.null(tau_prior)) tau_place else moved(tau_place, along_tau, colSums(mass))
  settled <- abs(c((new_mu - mu_place) / new_mu[2], (new_tau - tau_place) / new_tau[2])) < 0.7
  if (all(settled)) break
  if (pass == 10) stop("The grid did not settle on the posterior.")
  mu_place <- new_mu
  tau_place <- new_tau
}

average <- to_effect(quantiles(mu_place, along_mu, rowSums(mass), chances))
results <- rbind("Average" = to_display(average), "Average in the app" = app_average)
if (!is.null(tau_prior)) {
  fine_mu <- to_effect(nodes(mu_place, finer(along_mu)))
  fine_mass <- apply(mass, 2, refined, steps = along_mu)
  below <- function(effect) sum(fine_mass * pnorm(outer(effect - fine_mu, taus, "/")))
  new_study <- sapply(chances, function(p) {
    uniroot(function(effect) below(effect) / sum(fine_mass) - p, range(average),
            extendInt = "upX", tol = 1e-5 * diff(range(average)))$root
  })
  results <- rbind(
    results,
    "New study, before inflation" = to_display(new_study),
    "Tau, on the analysis scale" = exp(quantiles(tau_place, along_tau, colSums(mass), chances))
  )
}
colnames(results) <- names(chances)
cat(sprintf("The %s: posterior medians and %g%% credible intervals\n", measure, 100 * level))
print(results, digits = 5)

# The classical answer, from each study's estimate and variance ------------------------------------

if (length(yi) > 1 && requireNamespace("metafor", quietly = TRUE)) {
  try(print(classical <- metafor::rma(yi, vi, method = "REML", level = 100 * level)))
}

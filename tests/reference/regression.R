# Writes regression.json: metafor's meta-regressions and three-level models, by REML.
# Run from this folder with R 4.2 and metafor 3.8.1. The BCG trials are those of Colditz et al.
# (1994) and the schools those of Konstantopoulos (2011). The rest is simulated.
suppressMessages(library(metafor))

simulated <- function(seed, k, clusters, between, within, ses = c(0.08, 0.4)) {
  set.seed(seed)
  d <- data.frame(cluster = sample(clusters, k, TRUE), dose = round(runif(k, 5, 60)),
    year = sample(1980:2020, k, TRUE), setting = sample(c("clinic", "home", "school"), k, TRUE),
    se = round(exp(runif(k, log(ses[1]), log(ses[2]))), 4))
  theta <- 0.1 + 0.008 * d$dose + 0.2 * (d$setting == "home") + rnorm(clusters, 0, between)[d$cluster]
  cbind(d, estimate = round(rnorm(k, theta, sqrt(within^2 + d$se^2)), 4))
}
bcg <- with(escalc("RR", ai = tpos, bi = tneg, ci = cpos, di = cneg, data = dat.bcg),
  data.frame(estimate = round(c(yi), 6), se = round(sqrt(vi), 6), latitude = ablat, year, allocation = alloc))
schools <- with(dat.konstantopoulos2011,
  data.frame(estimate = c(yi), se = round(sqrt(vi), 6), cluster = district, year))
alone <- function(d) d[names(d) != "cluster"]
three <- list(dose = 50, year = 1990, setting = "home")

cases <- list(
  "BCG, latitude" = list(bcg, list(latitude = 15)),
  "BCG, four slopes" = list(bcg, list(latitude = 40, year = 1970, allocation = "random")),
  "no clusters" = list(alone(simulated(1, 40, 40, 0, 0.2)), three),
  "nothing left to explain" = list(alone(simulated(4, 15, 15, 0, 0)), three),
  "schools" = list(schools, list()),
  "schools, year" = list(schools, list(year = 2000)),
  "clusters" = list(simulated(2, 60, 14, 0.2, 0.15), three),
  "many clusters of one" = list(simulated(3, 30, 40, 0.2, 0.15), list(dose = 20)),
  "precise studies" = list(simulated(5, 40, 5, 0.4, 0.02, c(0.003, 0.02)), three),
  "none between" = list(simulated(7, 30, 6, 0, 0.25), list(dose = 20)),
  "none within" = list(simulated(8, 30, 8, 0.3, 0), three),
  "none at either level" = list(simulated(4, 15, 4, 0, 0), three))

results <- lapply(cases, function(case) {
  at <- case[[2]]
  d <- case[[1]][intersect(c("estimate", "se", "cluster", names(at)), names(case[[1]]))]
  mods <- reformulate(c("1", names(at)))
  plain <- rma(estimate, sei = se, mods = mods, data = d, control = list(threshold = 1e-10))
  fit <- if (is.null(d$cluster)) plain else rma.mv(estimate, se^2, mods = mods,
    random = ~ 1 | cluster / study, data = cbind(d, study = seq_len(nrow(d))),
    control = list(optimizer = "Nelder-Mead", reltol = 1e-11))
  described <- d[c(1, seq_len(nrow(d))), ]
  described[1, names(at)] <- at
  x <- model.matrix(mods, described)[1, ]
  total <- if (is.null(d$cluster)) fit$tau2 else sum(fit$sigma2)
  slopes <- Map(c, coef(fit), fit$se)[-1]
  names(slopes) <- sub("^(setting|allocation)", "\\1=", names(slopes))
  list(at = setNames(at, as.character(names(at))), estimate = sum(x * coef(fit)),
    se = sqrt(c(x %*% vcov(fit) %*% x)), slopes = slopes, total = total,
    between = if (is.null(d$cluster)) NA else fit$sigma2[1], q = fit$QE, q_p = fit$QEp,
    # rma.mv gives no I², so there it is the total over the total plus rma's typical variance.
    i_squared = if (is.null(d$cluster)) fit$I2 else 100 * total / (total + plain$vt),
    studies = as.list(d))
})
writeLines(jsonlite::toJSON(results, auto_unbox = TRUE, digits = I(12)), "regression.json")

# Writes escalc.json: generated results, with what metafor 3.8.1 makes of them. Run from this folder.
library(metafor)
set.seed(2)
k <- 12
n1 <- sample(3:200, k); n2 <- sample(3:200, k); n <- sample(5:200, k)
m1 <- round(rnorm(k, 10, 3), 2); m2 <- round(rnorm(k, 10, 3), 2)
s1 <- round(runif(k, 1, 6), 2); s2 <- round(runif(k, 1, 6), 2)
r <- round(runif(k, -0.9, 0.9), 2)
a <- c(0, rbinom(k - 2, n1[2:(k - 1)], 0.3), n1[k]); b <- pmax(1, rbinom(k, n2 - 1, 0.2))
x <- c(0, n[2], rbinom(k - 2, n[-(1:2)], 0.4)); time <- round(runif(k, 5, 900), 1)
pooled <- sqrt(((n1 - 1) * s1^2 + (n2 - 1) * s2^2) / (n1 + n2 - 2))
d <- (m1 - m2) / pooled; t <- d / sqrt(1 / n1 + 1 / n2); way <- ifelse(t > 0, "+", "-")
paired_t <- (m1 - m2) / (s1 * sqrt(2 * (1 - r) / n))

smd <- escalc("SMD", m1i = m1, sd1i = s1, n1i = n1, m2i = m2, sd2i = s2, n2i = n2)
smcr <- escalc("SMCR", m1i = m1, m2i = m2, sd1i = s1, ni = n, ri = r)
means <- data.frame(mean1 = m1, sd1 = s1, n1, mean2 = m2, sd2 = s2, n2)
table <- data.frame(events1 = a, n1, events2 = b, n2)
case <- function(name, measure, typed, es) list(name = name, measure = measure,
  typed = data.frame(lapply(typed, as.character)), yi = as.numeric(es$yi), vi = es$vi)

outcomes <- escalc(yi = r[1:3], vi = (s1[1:3] / 10)^2)
outcomes$id <- 1
writeLines(jsonlite::toJSON(auto_unbox = TRUE, digits = 12, list(cases = list(
  case("means", "smd", means, smd),
  case("means with SEs", "smd", data.frame(mean1 = m1, se1 = s1 / sqrt(n1), n1, mean2 = m2, se2 = s2 / sqrt(n2), n2), smd),
  case("t", "smd", data.frame(t, n1, n2), smd),
  case("F", "smd", data.frame(f = t^2, direction = way, n1, n2), smd),
  case("p", "smd", data.frame(p = 2 * pt(-abs(t), n1 + n2 - 2), direction = way, n1, n2), smd),
  case("d", "smd", data.frame(d, n1, n2), smd),
  case("g", "smd", data.frame(g = as.numeric(smd$yi), n1, n2), smd),
  case("paired means", "smd", data.frame(design = "paired", mean1 = m1, sd1 = s1, mean2 = m2, sd2 = s1, n, r), smcr),
  case("paired t", "smd", data.frame(design = "paired", t = paired_t, n, r), smcr),
  case("one sample", "smd", data.frame(design = "one-sample", mean = m1, sd = s1, n, reference = m2),
       escalc("SMCC", m1i = m1, m2i = m2, sd1i = s1, sd2i = 0 * s1, ni = n, ri = 0 * r)),
  case("MD", "mean-difference", means, escalc("MD", m1i = m1, sd1i = s1, n1i = n1, m2i = m2, sd2i = s2, n2i = n2)),
  case("MC", "mean-difference", data.frame(design = "paired", mean1 = m1, sd1 = s1, mean2 = m2, sd2 = s2, n, r),
       escalc("MC", m1i = m1, m2i = m2, sd1i = s1, sd2i = s2, ni = n, ri = r)),
  case("ZCOR", "correlation", data.frame(r, n), escalc("ZCOR", ri = r, ni = n)),
  case("OR", "odds-ratio", table, escalc("OR", ai = a, n1i = n1, ci = b, n2i = n2)),
  case("RR", "risk-ratio", table, escalc("RR", ai = a, n1i = n1, ci = b, n2i = n2)),
  case("PLO", "proportion", data.frame(events = x, n), escalc("PLO", xi = x, ni = n)),
  case("IRLN", "rate", data.frame(events = x, exposure = time), escalc("IRLN", xi = x, ti = time)),
  case("OR2DL", "smd", cbind(table, convert_from = "odds-ratio"), escalc("OR2DL", ai = a, n1i = n1, ci = b, n2i = n2)),
  case("D2ORL", "odds-ratio", cbind(means, convert_from = "smd"),
       list(yi = smd$yi * pi / sqrt(3), vi = smd$vi * pi^2 / 3))),
  one_sample = list(yi = as.numeric(outcomes$yi), vi = outcomes$vi, rho = 0.6,
    combined = unlist(aggregate(outcomes, cluster = id, rho = 0.6, weighted = FALSE)[c("yi", "vi")], use.names = FALSE))
)), "escalc.json")

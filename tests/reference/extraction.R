# Writes extraction.json: generated results in the forms of extraction sheets, with what metafor 3.8.1
# makes of them. Run from this folder. That release has no conversion for medians, so their means
# and SDs are the formulas of Wan et al. (2014), written out here, and then passed to escalc.
library(metafor)
set.seed(3)
k <- 8
n1 <- sample(20:200, k); n2 <- sample(20:200, k)
number <- function(low, high) round(runif(k, low, high), 2)
m1 <- number(8, 14); m2 <- number(8, 14); b1 <- number(7, 12); b2 <- number(7, 12)
s1 <- number(1, 6); s2 <- number(1, 6); sb1 <- number(1, 6); sb2 <- number(1, 6); r <- number(0, 0.9)
a <- c(0, rbinom(k - 1, n1[-1], 0.3)); c <- pmax(1, rbinom(k, n2, 0.2))
t1 <- number(50, 900); t2 <- number(50, 900); icc <- number(0.01, 0.2); size <- number(3, 10)
case <- function(name, measure, typed, es) list(name = name, measure = measure,
  typed = data.frame(lapply(typed, as.character)), yi = as.numeric(es$yi), vi = es$vi)
two <- function(measure, m1, s1, m2, s2) escalc(measure, m1i = m1, sd1i = s1, n1i = n1, m2i = m2, sd2i = s2, n2i = n2)

means <- data.frame(mean1 = m1, sd1 = s1, n1, mean2 = m2, sd2 = s2, n2)
md <- two("MD", m1, s1, m2, s2); smd <- two("SMD", m1, s1, m2, s2)
table <- data.frame(events1 = a, n1, events2 = c, n2)
or <- escalc("OR", ai = a, n1i = n1, ci = c, n2i = n2)
half1 <- qt(0.975, n1 - 1) * s1 / sqrt(n1); half2 <- qt(0.975, n2 - 1) * s2 / sqrt(n2)

gains <- cbind(means, pre_mean1 = b1, pre_sd1 = sb1, pre_mean2 = b2, pre_sd2 = sb2, r)
change1 <- escalc("MC", m1i = m1, m2i = b1, sd1i = s1, sd2i = sb1, ni = n1, ri = r)
change2 <- escalc("MC", m1i = m2, m2i = b2, sd1i = s2, sd2i = sb2, ni = n2, ri = r)
gain <- two("SMD", m1 - b1, sb1, m2 - b2, sb2)

five <- function(m) list(min = m - number(6, 9), q1 = m - number(1, 3), median = m, q3 = m + number(1, 5), max = m + number(6, 20))
f1 <- five(m1); f2 <- five(m2)
range_sd <- function(f, n) (f$max - f$min) / (2 * qnorm((n - 0.375) / (n + 0.25)))
quartile_sd <- function(f, n) (f$q3 - f$q1) / (2 * qnorm((0.75 * n - 0.125) / (n + 0.25)))
wan <- function(mean, sd) two("MD", mean(f1), sd(f1, n1), mean(f2), sd(f2, n2))
medians <- data.frame(median1 = m1, n1, median2 = m2, n2)
quartiles <- data.frame(q1_1 = f1$q1, q3_1 = f1$q3, q1_2 = f2$q1, q3_2 = f2$q3)
ranges <- data.frame(min1 = f1$min, max1 = f1$max, min2 = f2$min, max2 = f2$max)

n <- n1 + n2; events <- a + c
peto <- data.frame(o_minus_e = a - events * n1 / n, oe_variance = events * (n - events) * n1 * n2 / (n^2 * (n - 1)))
ratio <- exp(as.numeric(or$yi)); effect <- 1 + (size - 1) * icc
p <- c / n2; raw <- escalc("PR", xi = c, ni = n2)

# The exact interval of a rate ratio's likelihood, from the conditional binomial model.
fit <- glm(cbind(7, 19) ~ 1 + offset(log(310 / 255)), family = binomial)
drop <- function(x) deviance(glm(cbind(7, 19) ~ 0 + offset(x + log(310 / 255)), family = binomial))
effects <- c(-2.5, -1.5, -0.5, 0.3)

writeLines(jsonlite::toJSON(auto_unbox = TRUE, digits = 12, list(cases = list(
  case("variances", "smd", data.frame(mean1 = m1, var1 = s1^2, n1, mean2 = m2, var2 = s2^2, n2), smd),
  case("intervals of means", "mean-difference", data.frame(mean1 = m1, lower1 = m1 - half1, upper1 = m1 + half1, n1,
       mean2 = m2, lower2 = m2 - half2, upper2 = m2 + half2, n2), md),
  case("gains", "mean-difference", gains, list(yi = change1$yi - change2$yi, vi = change1$vi + change2$vi)),
  case("standardised gains", "smd", gains, list(yi = gain$yi, vi = gain$vi + (2 * (1 - r) - 1) * (1 / n1 + 1 / n2))),
  case("quartiles", "mean-difference", cbind(medians, quartiles), wan(function(f) (f$q1 + f$median + f$q3) / 3, quartile_sd)),
  case("ranges", "mean-difference", cbind(medians, ranges), wan(function(f) (f$min + 2 * f$median + f$max) / 4, range_sd)),
  case("five numbers", "mean-difference", cbind(medians, quartiles, ranges),
       wan(function(f) (f$min + 2 * (f$q1 + f$median + f$q3) + f$max) / 8, function(f, n) (range_sd(f, n) + quartile_sd(f, n)) / 2)),
  case("RD", "risk-difference", table, escalc("RD", ai = a, n1i = n1, ci = c, n2i = n2)),
  case("IRR", "rate-ratio", data.frame(events1 = a, exposure1 = t1, events2 = c, exposure2 = t2),
       escalc("IRR", x1i = a, t1i = t1, x2i = c, t2i = t2)),
  case("PETO", "odds-ratio", peto, escalc("PETO", ai = a, n1i = n1, ci = c, n2i = n2, add = 0)),
  case("ratio with p", "odds-ratio", data.frame(odds_ratio = ratio, p = summary(or)$pval), or),
  case("ratio with the SE of its log", "odds-ratio", data.frame(odds_ratio = ratio, se = sqrt(or$vi), estimate_scale = "mixed"), or),
  case("proportion with its SE", "proportion", data.frame(proportion = p, se = sqrt(raw$vi), estimate_scale = "natural"),
       escalc("PLO", xi = c, ni = n2)),
  case("clustered means", "mean-difference", cbind(means, icc, cluster_size = size), list(yi = md$yi, vi = md$vi * effect)),
  case("clustered counts", "odds-ratio", cbind(table, icc, cluster_size = size)[-1, ],
       escalc("OR", ai = (a / effect)[-1], n1i = (n1 / effect)[-1], ci = (c / effect)[-1], n2i = (n2 / effect)[-1]))),
  rate_ratio = list(effects = effects, log_likelihood = -(sapply(effects, drop) - deviance(fit)) / 2)
)), "extraction.json")

# The classical fit, from each study's estimate and variance ---------------------------------------

if (!interactive() && length(commandArgs(TRUE))) table_file <- commandArgs(TRUE)[1]
studies <- read.csv(table_file, encoding = "UTF-8", check.names = FALSE)
studies <- studies[!is.na(studies$yi) & studies$weight >= 1e-6, ]
yi <- studies$yi
vi <- studies$vi / studies$weight  # a weight raises the likelihood to that power
design <- matrix(design, length(yi), byrow = TRUE)
study <- seq_along(yi)

fit <- if (anyDuplicated(cluster)) {
  metafor::rma.mv(yi, vi, mods = design, intercept = FALSE, random = ~ 1 | cluster / study)
} else {
  metafor::rma(yi, vi, mods = design, intercept = FALSE, method = "REML")
}
print(fit)

estimates <- matrix(contrasts, ncol = ncol(design), byrow = TRUE)
results <- cbind(estimates %*% coef(fit), sqrt(diag(estimates %*% vcov(fit) %*% t(estimates))))
dimnames(results) <- list(c("Average", slope_names), c("estimate", "se"))
cat("On the analysis scale\n")
print(rbind(results, "Average in the app" = app_average), digits = 5)

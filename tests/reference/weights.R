# Pareto-smoothed importance sampling by the loo package, leaving out each observation of log_lik.csv.gz in turn.
# Run in this folder: Rscript weights.R
suppressMessages(library(loo))
d <- read.csv("log_lik.csv.gz", check.names = FALSE)
rows <- lapply(grep("^log_lik", names(d), value = TRUE), function(v) {
  r_eff <- posterior::ess_mean(matrix(exp(d[[v]]), ncol = length(unique(d$chain)))) / nrow(d)
  fit <- suppressWarnings(psis(-d[[v]], r_eff = r_eff))
  w <- as.vector(weights(fit, log = FALSE))
  data.frame(variable = v, pareto_k = pareto_k_values(fit), largest = max(w), squares = sum(w^2),
             mean = E_loo(d[[v]], fit, log_ratios = -d[[v]])$value,
             sd = E_loo(d[[v]], fit, type = "sd", log_ratios = -d[[v]])$value)
})
write.csv(do.call(rbind, rows), "weights.expected.csv", row.names = FALSE)

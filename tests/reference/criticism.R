# The loo package's weighted expectations and Monte Carlo errors, for the draws that criticism.py wrote.
# Run in this folder: Rscript criticism.R
suppressMessages(library(loo))
d <- read.csv("criticism.csv.gz")
x <- seq(-1.5, 1.5, length.out = 10)
y <- c(-2.1, -1.2, -1.5, 0.3, -0.2, 2.9, 0.4, 1.6, 1.1, 2.4)
replicated <- as.matrix(d[, -(1:3)])
log_lik <- sapply(seq_along(y), function(i) dnorm(y[i], d$a + d$b * x[i], d$sigma, log = TRUE))
r_eff <- apply(log_lik, 2, function(l) posterior::ess_mean(matrix(exp(l), ncol = 4)) / nrow(d))
fit <- suppressWarnings(loo(log_lik, r_eff = r_eff, save_psis = TRUE))
expect <- function(values, ...) suppressWarnings(E_loo(values, fit$psis_object, log_ratios = -log_lik, ...)$value)
quantiles <- expect(replicated, type = "quantile", probs = c(0.025, 0.5, 0.975))
write.csv(data.frame(
  mean = expect(replicated), sd = expect(replicated, type = "sd"),
  q2.5 = quantiles[1, ], q50 = quantiles[2, ], q97.5 = quantiles[3, ],
  pit = expect(1 * sweep(replicated, 2, y, "<=")), pareto_k = pareto_k_values(fit),
  mcse_i = fit$pointwise[, "mcse_elpd_loo"], ess_i = fit$diagnostics$n_eff
), "criticism.expected.csv", row.names = FALSE)

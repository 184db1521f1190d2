"""Every public statistic as a call on `Draws`, for tests that must hold for all of them."""

ARRAYS = {
    "rhat": lambda d: d.rhat(),
    "rhat classic": lambda d: d.rhat(method="classic"),
    "rhat unsplit": lambda d: d.rhat(split=False),
    "rhat coda": lambda d: d.rhat(method="coda_upper"),
    "ess bulk": lambda d: d.ess(),
    "ess tail": lambda d: d.ess(method="tail"),
    "ess mean": lambda d: d.ess(method="mean"),
    "ess sd": lambda d: d.ess(method="sd"),
    "ess quantile": lambda d: d.ess(method="quantile", prob=0.3),
    "ess bda3": lambda d: d.ess(method="bda3"),
    "ess multichain": lambda d: d.ess(method="multichain"),
    "ess spectral": lambda d: d.ess(method="spectral"),
    "ess batch": lambda d: d.ess(method="batch"),
    "autocorr": lambda d: d.autocorr(max_lag=5),
    "autocorr_time": lambda d: d.autocorr_time(),
    "running": lambda d: d.running("rhat", at=[12, 14]),
    "mcse": lambda d: d.mcse(),
    "mcse sd": lambda d: d.mcse("sd"),
    "mcse quantile": lambda d: d.mcse("quantile", prob=0.3),
    "sd": lambda d: d.sd(),
    "variances": lambda d: d.variances(),
    "mean": lambda d: d.mean(),
    "median": lambda d: d.median(),
    "quantile": lambda d: d.quantile([0.1, 0.9]),
    "interval": lambda d: d.interval([0.5, 0.9]),
    "hdi": lambda d: d.interval(kind="hdi"),
}
SCALE_FREE = [name for name in ARRAYS if name.startswith(("rhat", "ess", "autocorr", "running"))]
SPREADS = ["mcse", "mcse sd", "mcse quantile", "sd"]

TABLES = {
    "summary": lambda d: d.summary(hdi=0.9),
    "summary per chain": lambda d: d.summary(per_chain=True),
    "geweke": lambda d: d.geweke(),
    "heidelberger_welch": lambda d: d.heidelberger_welch(),
    "raftery_lewis": lambda d: d.raftery_lewis(quantile=0.5, accuracy=0.25),
    "cov": lambda d: d.cov(),
    "corr": lambda d: d.corr(),
    "expect": lambda d: d.expect(high=lambda run: run.mu > run.mu.mean()),
    "check": lambda d: d.check().table.sort_index(),
}
JOINT = {"rhat_multivariate": lambda d: d.rhat_multivariate(), "ess_multivariate": lambda d: d.ess_multivariate()}

STEPS = {
    "none": lambda d: d,
    "warmup": lambda d: d.warmup(),
    "warmup(7)": lambda d: d.warmup(7),
    "fraction, thin": lambda d: d.warmup(fraction=0.25).thin(2),
    "max_draws": lambda d: d.thin(max_draws=130),
    "warmup, split": lambda d: d.warmup().split(),
    "derive, select": lambda d: d.derive(up=lambda run: run.mu > 3).select("mu", "up"),
}

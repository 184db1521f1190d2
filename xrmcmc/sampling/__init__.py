"""Drawing from a target: the driver, its steps and where the draws go. Numba is imported when sampling begins."""

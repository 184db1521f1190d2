"""Checks of a model, where the diagnostics check its chains: predictions, sensitivity and calibration."""

"""Autocovariances and spectral densities."""

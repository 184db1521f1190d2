"""Labelled convergence diagnostics."""

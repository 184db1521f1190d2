"""Estimators of a block of draws, one family a file."""

"""Exact draws of bounded integers."""

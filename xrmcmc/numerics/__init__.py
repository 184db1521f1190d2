"""Arithmetic on plain arrays. Nothing here knows xarray or pandas."""

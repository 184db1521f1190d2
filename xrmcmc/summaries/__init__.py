"""Labelled posterior summaries."""

"""Readers for the output of other samplers, one format a file."""

"""Labelled criteria for comparing models."""

"""Sampling with less of the likelihood: none of it, some of its terms, or a ladder of its powers."""

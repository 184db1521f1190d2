"""The search for modes that the chains missed."""

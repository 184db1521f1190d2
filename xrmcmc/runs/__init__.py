"""The conventions of a run, and the crossing from labels to arrays."""

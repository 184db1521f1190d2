"""ArviZ's groups as one flat run, and back. ArviZ itself is not needed."""

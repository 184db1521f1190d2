"""The `xrmcmc` command."""

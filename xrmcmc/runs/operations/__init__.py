"""Steps that keep, rearrange or choose among the draws of a run."""

"""What can be sampled: parameters, their transforms, and the functions that give their density."""

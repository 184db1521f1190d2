"""Densities as PyTensor graphs: compiling them, and tracing NumPy into them. A module here imports PyTensor."""

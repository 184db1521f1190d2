"""Every pointer, intrinsic and generated line of the sampler. Importing a module here imports Numba.

Kernels reach the steps and the user's functions through C function pointers. So one cached copy serves every
model, plain or compiled, and only the steps in use are ever compiled. Outside this folder, kernels see only
numbers, NumPy arrays and NumPy's Generator, and `NUMBA_BOUNDSCHECK=1` checks their every index.
"""

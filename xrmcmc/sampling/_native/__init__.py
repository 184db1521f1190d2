"""The compiled side of sampling. Importing any module here imports Numba.

Kernels work on structs of raw memory and reach the user's functions and each other's steps through
C function pointers. So one cached copy serves every model, plain or compiled, and only the steps in
use are ever compiled.
"""

"""The arithmetic of model criticism. The modules named `*_kernels` import Numba, so import them when first needed."""

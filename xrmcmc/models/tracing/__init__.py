"""`autodiff="pytensor"`: a user's NumPy functions, traced into graphs. Importing a module here imports PyTensor."""

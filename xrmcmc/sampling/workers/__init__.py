"""Where chains and whole runs are computed: on threads, in other processes, or on a dask cluster."""

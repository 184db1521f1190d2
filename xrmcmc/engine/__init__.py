"""The one crossing from labels to arrays and back. Threads and dask are handled here, for every statistic."""

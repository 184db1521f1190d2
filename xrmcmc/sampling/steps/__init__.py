"""The steps that users choose, one per file. Their kernels are imported when a chain is built."""

"""Archives and other netCDF files."""

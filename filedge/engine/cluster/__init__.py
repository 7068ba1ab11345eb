"""A run on Dask."""

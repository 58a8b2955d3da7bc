"""Dask actors and their failures. This is the only package that imports `distributed`."""

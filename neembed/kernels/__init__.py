"""Compiled code: arrays in, arrays out. Nothing here knows of Dask, files or ids."""

"""The runtime of a Dask cluster. docs/architecture.md lists the traps that it steps round."""

"""The losses that the trainer can minimise. Each is an `Objective` of `training/interface.py`."""

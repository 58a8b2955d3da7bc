"""The trainer, which knows no kind of corpus, objective or model. Start at `interface.py`."""

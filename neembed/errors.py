"""The errors that neembed raises on purpose."""


class InputError(ValueError):
    """Bad data or settings. The message names the cause, the place and the way out."""

"""The errors that neembed raises on purpose."""


class InputError(ValueError):
    """Bad data or settings. The message names the cause, the place and the way out."""


class WorkerLost(RuntimeError):
    """A Dask worker that held part of the job died, fell silent or ran out of memory."""

    def __init__(self, message: str, address: str | None = None, others: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.address, self.others = address, others  # the others fell silent at about the same time

"""The errors that a user can meet."""


class InputError(Exception):
    """Bad input. The message is complete, names the cause, and is shown as it stands."""

    def for_terminal(self) -> str:
        return f"error: {self}"


class FailedSolutionError(Exception):
    """Values were asked of a solution whose status is `failed`. `cause` is its message."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        advice = "To get its values all the same, give `solve` or `open_run` allow_failed=True."
        return f"this solve failed, so its values must not be used: {self.cause}\n{advice}"

"""The root of every error that a user can cause."""


class InputError(Exception):
    """Bad input. The message is complete, names the cause, and is shown as it stands."""

    def for_terminal(self) -> str:
        return f"error: {self}"

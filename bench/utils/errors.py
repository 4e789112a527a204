"""The error that commands show without a traceback."""


class UserError(ValueError):
    """Invalid input or state that the user can correct. The message names the cause and the fix."""

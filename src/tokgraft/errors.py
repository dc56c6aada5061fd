"""The one error that users see without a traceback."""


class TokgraftError(Exception):
    """Says what was wrong, where, and what to do about it."""

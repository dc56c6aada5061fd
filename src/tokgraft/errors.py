"""The one error that users see without a traceback."""


class TokgraftError(Exception):
    """Says what was wrong, where, and what to do about it."""


def first_line(error: BaseException) -> str:
    """What a library's error says, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0]

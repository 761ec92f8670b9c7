"""Describes a row that failed. A column's gaps can make a million rows fail alike."""

from .report import Description, describe_exception

_MOST_KEPT = 64
_described: dict[object, Description] = {}


def describe_failed_row(error: BaseException) -> Description:
    """A traceback takes as long to format as hundreds of rows take to run."""
    if not _says_only_its_message(error):
        return describe_exception(error)
    places, entry = [], error.__traceback__
    while entry:
        places.append((entry.tb_frame.f_code, entry.tb_lasti))
        entry = entry.tb_next
    key = type(error), error.args, *places
    if key not in _described:
        if len(_described) >= _MOST_KEPT:
            _described.clear()
        _described[key] = describe_exception(error)
    return _described[key]


def _says_only_its_message(error: BaseException) -> bool:
    return (
        type(error) in (TypeError, ValueError, ZeroDivisionError, KeyError, IndexError)
        and all(type(part) is str and len(part) < 1000 for part in error.args)
        and not (error.__cause__ or error.__context__ or vars(error))
    )

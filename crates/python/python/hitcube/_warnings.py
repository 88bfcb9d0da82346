"""Warnings that point at the caller's line."""

import contextvars
import inspect
import os
import warnings
from collections.abc import Callable

_PACKAGE = os.path.dirname(__file__) + os.sep

redirect: contextvars.ContextVar[Callable[[str, type[Warning]], None] | None]
redirect = contextvars.ContextVar("redirect", default=None)
"""What takes this thread's warnings instead. Python's own filters are shared by all threads."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    if (take := redirect.get()) is not None:
        take(message, category)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

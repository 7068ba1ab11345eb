"""Trying again after a transient error."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import TypeVar

from filedge.definition.options import Retry
from filedge.errors import TransientError

T = TypeVar("T")
LONGEST_WAIT = 600


def retried(retry: Retry, call: Callable[[], T], cancelled: threading.Event | None = None) -> T:
    for attempt in itertools.count(1):
        try:
            return call()
        except TransientError as error:
            if attempt == retry.attempts:
                raise TransientError(error.summary + (f", after {attempt} tries" if attempt > 1 else "")) from error
            wait = min(LONGEST_WAIT, max(error.wait, retry.backoff * 2 ** (attempt - 1)))
        if (cancelled or threading.Event()).wait(wait):
            raise CancelledError
    raise AssertionError("the count has no end")

"""Asking a call of the API to stop, from another thread."""

import threading

from filedge.errors import Cancelled


class CancelToken:
    """A call that was given this stops at its next safe point, as it would on Ctrl-C, and raises `Cancelled`."""

    def __init__(self) -> None:
        self._asked = threading.Event()

    def cancel(self) -> None:
        self._asked.set()

    def check(self) -> None:
        if self._asked.is_set():
            raise Cancelled("Cancelled")

"""The one error tree. Each branch is an exit code.

FiledgeError
├── DataError            1  a file is at fault
├── UsageError           2  the command is at fault
│   └── DefinitionError  2  a YAML file is at fault
└── SurroundingsError    3  something is unreachable, locked or full
    ├── OutOfOrder       3  as the system or a library has reported
    └── TransientError   3  and it may pass, so `retry` tries again
"""

import difflib
import importlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

_CLIENTS = {"aiobotocore", "aiohttp", "azure", "botocore", "fsspec", "gcsfs", "google", "requests", "s3fs"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class FiledgeError(Exception):
    """Anything that Filedge can explain to its user."""

    exit_code = 1

    @property
    def reason(self) -> str:
        """As a clause, for a message that gives advice of its own."""
        return str(self).rstrip(".")


class DataError(FiledgeError):
    """A file cannot be loaded as it is."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line

    def about(self, file: str) -> str:
        return f"{file}:{self.line}: {self}" if self.line else f"{file}: {self}"


class UsageError(FiledgeError):
    exit_code = 2


class Problem(Struct, frozen=True, order=True):
    """One thing wrong with a YAML file. Lines and columns count from 1."""

    path: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.message}"


class DefinitionError(UsageError):
    """Everything that is wrong with a YAML file, in the order of its lines."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(set(problems)))
        super().__init__("\n".join(map(str, self.problems)))


class SurroundingsError(FiledgeError):
    exit_code = 3


class OutOfOrder(SurroundingsError):
    """With the advice that fits them all."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason.rstrip("."))

    def __str__(self) -> str:
        return f"{self.reason}. Put that right, then try again."

    @property
    def reason(self) -> str:
        return str(self.args[0])


class TransientError(SurroundingsError):
    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait  # the seconds that the other side asked for


def extra(name: str, module: str, user: object) -> Any:
    """A module that comes with one of Filedge's extras."""
    try:
        return importlib.import_module(module)
    except ImportError:
        advice = f'In a clone of Filedge, run: python -m pip install ".[{name}]"'
        raise UsageError(f"{user} needs the extra `{name}`, which is not installed. {advice}") from None


@contextmanager
def environment_errors(what: object, *foreign: type[Exception]) -> Iterator[None]:
    """Translate the system's errors, and a library's, into one that says what was being used."""
    try:
        yield
    except Exception as error:
        # Object stores' clients are imported only when they are needed, so their errors are known by name.
        if not isinstance(error, (OSError, *foreign)) and type(error).__module__.partition(".")[0] not in _CLIENTS:
            raise
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        reason = re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", reason)  # a URL's query can hold a signature
        raise OutOfOrder(f"{what}: {reason}") from error


def storable(text: str) -> str:
    """A file's name or an argument, even if it is not UTF-8."""
    return text if text.isascii() else os.fsencode(text).decode(errors="backslashreplace")


def quoted(value: object, most: int = 60) -> str:
    """A user's value as it stands in a message: in quotes, on one line, and short."""
    text = str(value)
    return json.dumps(text if len(text) <= most else text[:most] + "…", ensure_ascii=False)


def literal(text: str) -> str:
    """With control characters spelled out, so that a terminal shows them and does not act on them."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: object, valid: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest valid one, or else the choices."""
    names = {each.casefold(): each for each in valid}
    if nearest := difflib.get_close_matches(str(name).casefold()[:200], names, n=1):
        return f" Did you mean {quoted(names[nearest[0]])}?"
    return f" Choose from: {', '.join(names.values())}." if 0 < len(names) <= 16 else ""

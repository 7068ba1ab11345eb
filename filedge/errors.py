"""The one error tree. Each branch is an exit code.

FiledgeError
├── DataError            1    a file is at fault
│   ├── MissingColumns   1    its header is
│   └── Held             1    or only a person can say how it relates to other files
├── UsageError           2    the command is at fault
│   └── DefinitionError  2    a YAML file is at fault
├── SurroundingsError    3    the environment is: something is unreachable, locked or full
│   ├── SystemFailure    3    as the system or a library has reported
│   └── TransientError   3    and it may pass, so `retry` tries again
└── Cancelled            130  the caller asked for a stop
"""

import copy
import difflib
import importlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

_CLIENTS = {"aiobotocore", "aiohttp", "azure", "botocore", "fsspec", "gcsfs", "google", "requests", "s3fs"}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Place(Struct, frozen=True):
    """Where something is wrong, as far as that is known."""

    file: str | None = None
    line: int | None = None
    subject: str | None = None  # a step, an exporter, a destination or a path
    column: str | None = None

    def __str__(self) -> str:
        file = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(filter(None, [file, self.subject, self.column]))


def sentences(clause: str, advice: str) -> str:
    """The clause as a sentence, and then the advice. Several lines with no advice are left as they end."""
    is_ended = clause.endswith((".", "?", "!")) or ("\n" in clause and not advice)
    advice = advice.strip(" ")
    return f"{clause}{'' if is_ended else '.'}{' ' if advice[:1].strip() else ''}{advice}"


class Fixable(str):
    """Why a row is rejected, where an option of the pipeline would read it. `advice` names that option."""

    advice: str

    def __new__(cls, cause: str, advice: str = "") -> Self:
        self = super().__new__(cls, cause)
        self.advice = advice
        return self


def advice_in(cause: str) -> str:
    return cause.advice if isinstance(cause, Fixable) else ""


class FiledgeError(Exception):
    """Anything that Filedge can explain to its user. It reads `place: "value" cause. advice`."""

    exit_code = 1
    usual_advice = ""

    def __init__(
        self,
        cause: str,
        line: int | None = None,
        *,
        advice: str = "",
        subject: object = None,
        column: str | None = None,
        value: str | None = None,
    ) -> None:
        """`cause` is a clause, which goes on from `value` if there is one. `advice` is whole sentences."""
        super().__init__(cause)
        self.place = Place(None, line, None if subject is None else str(subject), column)
        self.cause, self.value, self.advice = cause.removesuffix("."), value, advice.strip(" ") or self.usual_advice

    @property
    def finding(self) -> str:
        """The value and the cause, as a clause."""
        return self.cause if self.value is None else f"{quoted(self.value)} {self.cause}"

    @property
    def summary(self) -> str:
        """The same after the place, for a message that gives advice of its own."""
        return f"{place}: {self.finding}" if (place := str(self.place)) else self.finding

    def __str__(self) -> str:
        return sentences(self.summary, self.advice)

    def at(self, *, file: str | None = None, subject: str | None = None) -> Self:
        """The same error in a file, or inside a step or an aspect."""
        error, subjects = copy.copy(self), ": ".join(filter(None, [subject, self.place.subject]))
        error.place = replace(self.place, file=file or self.place.file, subject=subjects or None)
        return error

    def followed_by(self, lines: Iterable[str]) -> Self:
        """The same error, with more lines of advice."""
        return self.advising("\n".join([self.advice, *lines]))

    def advising(self, advice: str) -> Self:
        """The same error with other advice."""
        error = copy.copy(self)
        error.advice = advice.strip(" ")
        return error


class DataError(FiledgeError):
    """A file cannot be loaded as it is."""


class MissingColumns(DataError):
    """Its header lacks columns that are looked for."""


class Held(DataError):
    """It may repeat or correct a file that is delivered."""


class UsageError(FiledgeError):
    exit_code = 2


class Problem(Struct, frozen=True, order=True):
    """One thing wrong with a YAML file. Lines and columns count from 1."""

    path: str
    line: int
    column: int
    message: str  # the next two together
    cause: str
    advice: str

    @classmethod
    def at(cls, path: str, line: int, column: int, cause: str, advice: str = "") -> Self:
        return cls(path, line, column, sentences(cause, advice), cause.removesuffix("."), advice.strip(" "))

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.message}"


class DefinitionError(UsageError):
    """Everything that is wrong with a YAML file, in the order of its lines. Its own parts are the first problem's."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(set(problems)))
        first = self.problems[0]
        super().__init__(first.cause, advice=first.advice)
        self.place = Place(first.path, first.line)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.problems,), self.__dict__


class SurroundingsError(FiledgeError):
    exit_code = 3


class SystemFailure(SurroundingsError):
    usual_advice = "Put that right, then try again."


class TransientError(SurroundingsError):
    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait  # the seconds that the other side asked for


class Cancelled(FiledgeError):
    exit_code = 130


def extra(name: str, module: str, user: object) -> Any:
    """A module that comes with one of Filedge's extras."""
    try:
        return importlib.import_module(module)
    except ImportError:
        advice = f'In a clone of Filedge, run: python -m pip install ".[{name}]"'
        raise UsageError(f"{user} needs the extra `{name}`, which is not installed", advice=advice) from None


def _is_environments(error: Exception) -> bool:
    # Object stores' clients are imported only when they are needed, so their errors are known by name.
    return isinstance(error, OSError) or type(error).__module__.partition(".")[0] in _CLIENTS


@contextmanager
def environment_errors(what: object, *foreign: type[Exception]) -> Iterator[None]:
    """Translate the system's errors, and a library's, into one that says what was being used."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, foreign) or _is_environments(error)):
            raise
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        reason = re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", reason)  # a URL's query can hold a signature
        raise SystemFailure(reason, subject=what) from error


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        advice = "Ask for it in smaller files, or give the run more memory and requeue it."
        raise DataError("there is not enough memory to load it", advice=advice) from error


@contextmanager
def file_errors(*passed_on: type[Exception]) -> Iterator[None]:
    """Whatever else reading a file's rows sets off fails that file, so that it holds up no other."""
    try:
        with memory_errors():
            yield
    except Exception as error:
        if isinstance(error, (FiledgeError, *passed_on)) or _is_environments(error):
            raise
        said = str(error).partition("\n")[0][:200].rstrip("!")
        advice = "Correct the file or the pipeline."
        raise DataError(f"it sets off an error ({type(error).__name__}: {said})", advice=advice) from error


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

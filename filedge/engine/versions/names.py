"""What the names of two files of one period say about whether they are versions of one delivery."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from filedge.sources.dates_in_names import date_in

Words = tuple[str, ...]
MOST_WORDS = 40  # at the end of a name, among which an addition is looked for
_EXTENSIONS = re.compile(r"(\.[a-z][a-z0-9]{0,7})?(\.(gz|zst|zip))?$")
_VERSION = re.compile(r"(?<![a-z])(?:v|(?:ver|version|rev|revision)[-_. ]?)(\d{1,9}(?:\.\d{1,9})*)(?![a-z\d])")
_COPY = re.compile(r"\((\d{1,9})\)")


class Naming(Enum):
    """What a new file is to an earlier one."""

    UNRELATED = auto()
    LATER_VERSION = auto()
    EARLIER_VERSION = auto()
    PERHAPS_A_VERSION = auto()


class _Name(NamedTuple):
    words: Words
    version: tuple[int, ...]  # as in v2 or rev 1.1
    copy: int  # as in (2)


@lru_cache(maxsize=1 << 13)
def _read(name: str) -> _Name:
    """Letter case, separators and the spelling of its date do not count."""
    if date := date_in(name):
        name = name.replace(date.found[0], " date ", 1)
    stem = _EXTENSIONS.sub("", re.sub(r"\.(?=[vV]\d)", " ", name).casefold(), 1)
    version = max((tuple(map(int, each.split("."))) for each in _VERSION.findall(stem)), default=())
    words = re.findall(r"[^\W\d_]+|\d+|/", _COPY.sub(" ", _VERSION.sub(" ", stem)))
    return _Name(tuple(words), version, max(map(int, _COPY.findall(stem)), default=0))


def _without_an_addition(words: Words) -> Iterator[Words]:
    for start in range(max(0, len(words) - MOST_WORDS), len(words)):
        for end in range(start + 1, len(words) + 1):
            is_a_part = words[start] == "part" and words[start + 1 : end] and words[start + 1].isdecimal()
            if not is_a_part:
                yield words[:start] + words[end:]


def naming(new: str, old: str) -> Naming:
    (words, *numbers), (old_words, *old_numbers) = _read(new), _read(old)
    if words == old_words:
        return Naming.EARLIER_VERSION if numbers < old_numbers else Naming.LATER_VERSION
    if old_words in _without_an_addition(words):
        # What stands further in may as well tell two feeds apart, as in sales_eu_0301 and sales_0301.
        return Naming.LATER_VERSION if words[: len(old_words)] == old_words else Naming.PERHAPS_A_VERSION
    return Naming.PERHAPS_A_VERSION if words in _without_an_addition(old_words) else Naming.UNRELATED


def adds_words(new: str, old: str) -> bool:
    return len(_read(new).words) > len(_read(old).words)


def has_a_higher_version(new: str, old: str) -> bool:
    """Of names that are the same but for that, dates included."""
    date, old_date = (found and found.readings for found in map(date_in, (new, old)))
    return (_read(new).words, date) == (_read(old).words, old_date) and _read(new).version > _read(old).version


class Namesakes:
    """Names of one period. It finds those that are related to another without going through them all."""

    def __init__(self) -> None:
        self._unread: list[str] = []  # most periods have one file, whose name then need not be taken apart
        self._whole, self._shortened = defaultdict[Words, set[str]](set), defaultdict[Words, set[str]](set)

    def add(self, name: str) -> None:
        self._unread.append(name)

    def related_to(self, name: str) -> set[str]:
        while self._unread:
            own = _read(other := self._unread.pop()).words
            self._whole[own].add(other)
            for each in _without_an_addition(own):
                self._shortened[each].add(other)
        if not self._whole:
            return set()
        words = _read(name).words
        shorter = (self._whole.get(each, ()) for each in (words, *_without_an_addition(words)))
        return set(self._shortened.get(words, ())).union(*shorter)

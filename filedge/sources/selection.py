"""Which files and subfolders of a watched directory the patterns ask for."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Container, Iterable, Sequence

from filedge.errors import storable

_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".swp", "~")
_ANY_DEPTH = "**"
Rest = tuple[str, ...]  # the parts of a pattern that are still to be matched


def is_partial(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower().endswith(_UNFINISHED)


def _parts(pattern: str) -> Rest:
    parts = tuple(part for part in pattern.split("/") if part not in ("", ".")) or (pattern,)
    return (*parts, "*") if "/" in pattern and (parts[-1] == _ANY_DEPTH or pattern.endswith("/")) else parts


def _with_no_depth(rests: Iterable[Rest]) -> set[Rest]:
    """`**` stands for no folder too."""
    found = set(rests)
    deep = [rest[1:] for rest in found if rest[0] == _ANY_DEPTH and rest[1:]]
    return found | _with_no_depth(deep) if deep else found


class Selection:
    """Folders are given by their paths from the root, each with a slash at its end. The root is the empty one.

    It keeps the names of what it turns down.
    """

    def __init__(
        self,
        patterns: Sequence[str],
        names_of: Callable[[str], Sequence[str]],
        known: Container[int] = (),
        own_folders: Container[str] = (),
    ) -> None:
        """A file matches by any of `names_of` its name. `own_folders` are those that the pipeline writes to.

        A folder may hold years of files, so a source may leave out those whose stat hashes are `known`.
        """
        self.names_of, self.known, self.own_folders = names_of, known, own_folders
        self.left_out_as_known, self.other_files, self.other_folders = 0, list[str](), list[str]()
        self._rests: dict[str, set[Rest]] = {"": _with_no_depth(map(_parts, patterns))}
        self._matchers: dict[str, Callable[[str], object]] = {}
        self.descends = any(rest[1:] for rest in self._rests[""])

    def enters(self, folder: str) -> bool:
        if folder not in self._rests:
            above, slash, name = folder[:-1].rpartition("/")
            self._rests[folder] = set()
            if self.enters(above + slash) and not is_partial(name) and folder not in self.own_folders:
                self._rests[folder] = _with_no_depth(
                    rest if rest[0] == _ANY_DEPTH else rest[1:]
                    for rest in self._rests[above + slash]
                    if rest[1:] and fnmatch.fnmatchcase(name.casefold(), rest[0].casefold())
                )
                self.other_folders += [] if self._rests[folder] else [storable(folder)]
        return bool(self._rests[folder])

    def takes(self, folder: str, name: str) -> bool:
        if is_partial(name) or not self.enters(folder):
            return False
        if (matches := self._matchers.get(folder)) is None:
            last_parts = sorted(fnmatch.translate(rest[0]) for rest in self._rests[folder] if not rest[1:])
            matches = self._matchers[folder] = re.compile("|".join(last_parts) or "(?!)", re.IGNORECASE).match
        if not (fits := bool(matches(name)) or any(map(matches, self.names_of(name)))):
            self.other_files.append(storable(folder + name))
        return fits

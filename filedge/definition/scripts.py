"""The options of a step or an aspect that runs the user's own code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PrivateAttr

from filedge.definition.model import Name
from filedge.definition.options import Context, Fallible
from filedge.definition.yaml.document import Flaw


class Scripted(Fallible):
    script: Name | None = None
    """The script itself."""
    file: Name | None = None
    """Or the file that holds it, from the workspace's root."""
    timeout: Annotated[float, Field(gt=0)] = 300
    """The seconds that one call may take."""

    _text: str = PrivateAttr("")
    _root: Path = PrivateAttr(Path())

    def resolved(self, context: Context) -> Self:
        found = self.model_copy()
        found._text, found._root = context.read(self.file) if self.file else self.script or "", context.root
        return found

    @property
    def text(self) -> str:
        return self._text

    @property
    def root(self) -> Path:
        """Where it runs."""
        return self._root

    @property
    def name(self) -> str:
        return self.file or "script"

    def script_flaws(self) -> Iterator[Flaw]:
        if (self.script is None) == (self.file is None):
            yield Flaw((), "it needs either script or file.")

    def python_flaws(self) -> Iterator[Flaw]:
        try:
            compile(self.text, self.name, "exec", dont_inherit=True)  # which runs nothing
        except SyntaxError as error:
            yield Flaw(("file" if self.file else "script",), f"{self.name}:{error.lineno}: {error.msg}.")

"""`python`: the user's own observer function."""

from __future__ import annotations

from collections.abc import Iterator

from filedge.aspects.protocol import Aspect, Observation, Observer, Setting
from filedge.definition.scripts import Scripted
from filedge.definition.yaml.document import Flaw
from filedge.errors import DataError
from filedge.scripts.process import Children, ScriptFailed


class Python(Scripted, Aspect):
    """Calls `observe(table, about)` in a process of its own, on a copy of the rows. What it returns is ignored."""

    def flaws(self) -> Iterator[Flaw]:
        yield from (*self.script_flaws(), *self.python_flaws())

    def open(self, setting: Setting) -> Function:
        return Function(self, setting.pipeline)


class Function(Observer):
    def __init__(self, script: Python, pipeline: str) -> None:
        self.script, self.pipeline, self.children = script, pipeline, Children()

    def observe(self, observation: Observation) -> None:
        about = {"pipeline": self.pipeline, **observation.about}
        try:
            self.children.python(self.script, "observe", observation.rows, about, observation.cancelled)
        except ScriptFailed as failure:
            raise DataError(str(failure)) from None

    def close(self) -> None:
        self.children.close()

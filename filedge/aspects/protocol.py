"""What a kind of aspect provides: a look at the rows on their way into or out of a step."""

from filedge.definition.options import AspectOptions
from filedge.rows.batch import Rows


class Aspect(AspectOptions):
    """A kind's options, with what it does. One instance serves several threads at once."""

    def observe(self, step: str, rows: Rows) -> None:
        """Nothing that it returns reaches the rows. It raises a FiledgeError to fail as a step would."""
        raise NotImplementedError

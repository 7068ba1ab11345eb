"""An error as a value."""

from msgspec import Struct

from filedge.errors import FiledgeError, Place


class ErrorReport(Struct, frozen=True):
    error: str  # the whole message
    place: Place
    value: str | None
    cause: str
    advice: str

    @classmethod
    def of(cls, error: FiledgeError) -> "ErrorReport":
        return cls(str(error), error.place, error.value, error.cause, error.advice)

"""The heavy libraries and regexes, loaded on first use, so that `status` and an idle `run` never pay for them."""

import importlib
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, AnyStr, TypeAlias, cast

__all__ = ["Array", "Ints", "Mask", "duckdb", "np", "pa", "pattern", "pc", "pcsv", "pjson", "pq"]


class _Lazy:
    def __init__(self, make: Callable[[], Any]) -> None:
        self.__make = make

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__make(), name)
        setattr(self, name, value)
        return value


def pattern(text: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """A regex that is compiled on first use. Those for many languages would take a tenth of a short run."""
    return cast("re.Pattern[AnyStr]", _Lazy(partial(re.compile, text, flags)))


def _module(name: str) -> Any:
    return _Lazy(partial(importlib.import_module, name))


if TYPE_CHECKING:
    import duckdb
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv as pcsv
    import pyarrow.json as pjson
    import pyarrow.parquet as pq

    Array: TypeAlias = pa.Array
    Ints: TypeAlias = np.typing.NDArray[Any]
    Mask: TypeAlias = np.typing.NDArray[np.bool_]
else:
    duckdb, np, pa = _module("duckdb"), _module("numpy"), _module("pyarrow")
    pc, pcsv, pjson, pq = (_module(f"pyarrow.{name}") for name in ("compute", "csv", "json", "parquet"))
    Array = Ints = Mask = Any

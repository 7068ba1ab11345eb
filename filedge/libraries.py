"""The heavy libraries, imported on first use, so that `status` and an idle `run` never pay for them."""

import importlib
from typing import TYPE_CHECKING, Any, TypeAlias

__all__ = ["Array", "Ints", "Mask", "duckdb", "np", "pa", "pc", "pcsv", "pjson", "pq"]


class _Lazy:
    def __init__(self, module: str) -> None:
        self.__module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module(self.__module), name)
        setattr(self, name, value)
        return value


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
    duckdb, np, pa = _Lazy("duckdb"), _Lazy("numpy"), _Lazy("pyarrow")
    pc, pcsv, pjson, pq = (_Lazy(f"pyarrow.{name}") for name in ("compute", "csv", "json", "parquet"))
    Array = Ints = Mask = Any

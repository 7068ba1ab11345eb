"""The items and columns that a JSON sample has."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from filedge.readers.json.values import Number, leaves
from filedge.readers.protocol import SniffedStructure

Records = Sequence[dict[str, Any]]
Values = dict[str, list[Any]]  # by dotted path
MOST_KEYS = 100  # an object with more different keys than this is a lookup, not a record


def _values(records: Records) -> Values:
    found: Values = defaultdict(list)
    for record in records:
        for path, value in leaves(record):
            found[".".join(path)].append(value)
    return found


def _holds_records(values: Sequence[Any]) -> bool:
    arrays = [value for value in values if value is not None]
    return any(arrays) and all(isinstance(each, list) and all(isinstance(x, dict) for x in each) for each in arrays)


def _kept_whole(values: Values, branches: set[str]) -> list[str]:
    """The objects that become one JSON column, outermost first: lookups, and those that are sometimes no object."""
    parents = Counter(path.rpartition(".")[0] for path in values)
    lookups = {parent for parent, keys in parents.items() if parent and keys > MOST_KEYS}
    mixed = {path for path in branches & values.keys() if any(value is not None for value in values[path])}
    return sorted(lookups | mixed)


def _is_quoted_id(value: Any) -> bool:
    """Digits in quotes are an id, unless they may be a date."""
    return type(value) is str and value.isdigit() and len(value) != len("YYYYMMDD")


def _evident_type(values: Sequence[Any]) -> dict[str, str]:
    """The type as an option, where JSON's own syntax settles it."""
    filled = [value for value in values if value is not None]
    if any(isinstance(value, list) for value in filled):
        return {"type": "json"}
    return {"type": "string"} if filled and all(map(_is_quoted_id, filled)) else {}


def _columns(values: Values, count: int) -> dict[str, Any]:
    branches = {path[: dot.start()] for path in values for dot in re.finditer(r"\.", path)}
    whole = _kept_whole(values, branches)
    columns: dict[str, Any] = {}
    for path, own in values.items():
        outer = next((each for each in whole if f"{path}.".startswith(f"{each}.")), None)
        if outer is None and path in branches:
            continue  # an object that is sometimes null
        options = {"source": outer, "type": "json"} if outer else {"source": path, **_evident_type(own)}
        columns[outer or path] = options | ({"optional": True} if len(own) < count else {})
    return columns


def _discriminator(records: Records) -> str | None:
    """A key whose value says which other keys a record has."""
    for key in ("record_type", "recordType", "type", "kind", "record"):
        kinds: dict[str, set[str]] = defaultdict(set)
        for record in records:
            kinds[record.get(key) if type(record.get(key)) is str else ""].update(record)  # type: ignore[index]
        shared = set.intersection(*kinds.values())
        if 1 < len(kinds) <= 8 and "" not in kinds and len(shared) * 2 <= min(map(len, kinds.values())) + 1:
            return key
    return None


def _by_record_type(records: Records, key: str) -> SniffedStructure:
    items: dict[str, Any] = {}
    for kind in dict.fromkeys(record[key] for record in records):
        own = [_without(record, key) for record in records if record[key] == kind]
        columns = _columns(_values(own), len(own))
        items[kind] = {"match": {"source": key, "equals": kind}, "columns": columns or {key: {}}}
    return SniffedStructure(items, {}, [f"The key {key} marks {len(items)} record types: {', '.join(items)}."])


def _without(record: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name != key}


def _primary_key(scalars: Values, count: int) -> str | None:
    """The first path that is named like an id, and has another value in each of `count` records."""
    for path, own in scalars.items():
        is_candidate = re.search("(?i)(id|key|ref|no|number)$", path) and type(own[0]) in (str, Number)
        if is_candidate and len(own) == count == len(set(map(str, own))):
            return path
    return None


def _child_columns(arrays: Sequence[Any], parent_key: str | None) -> dict[str, Any]:
    """The columns of the objects in `arrays`, after the key that joins them to their parent."""
    children = [child for array in arrays for child in array or ()]
    columns = _columns(_values(children), len(children))
    if not parent_key:
        return columns
    label = f"parent {parent_key}" if parent_key in columns or parent_key == "id" else parent_key
    return {label: {"source": parent_key, "from": "parent"}, **columns}


def sniff_records(records: Records, sole: bool) -> SniffedStructure:
    if discriminator := _discriminator(records):
        return _by_record_type(records, discriminator)
    values = _values(records)
    arrays = {path: own for path, own in values.items() if _holds_records(own)}
    scalars = {path: own for path, own in values.items() if path not in arrays}
    key = _primary_key(scalars, len(records))
    # One object round one array is only a wrapper.
    is_wrapper = bool(arrays) and (not scalars or (sole and key is None))
    items: dict[str, Any] = {} if is_wrapper else {"": {"columns": _columns(scalars, len(records))}}
    for path, own in arrays.items():
        if columns := _child_columns(own, key):
            items["" if is_wrapper and len(arrays) == 1 else path] = {"path": path, "columns": columns}
    return SniffedStructure(items)

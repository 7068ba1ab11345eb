"""The items and columns that a JSON sample has."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from filedge.readers.json.values import Number, leaves
from filedge.readers.protocol import SniffedStructure

Records = Sequence[dict[str, Any]]
MOST_KEYS = 100  # an object with more different keys than this is a lookup, not a record


def _values(records: Records) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = defaultdict(list)
    for record in records:
        for path, value in leaves(record):
            found[".".join(path)].append(value)
    return found


def _holds_records(values: Sequence[Any]) -> bool:
    arrays = [value for value in values if value is not None]
    return any(arrays) and all(isinstance(each, list) and all(isinstance(x, dict) for x in each) for each in arrays)


def _columns(values: dict[str, list[Any]], count: int) -> dict[str, Any]:
    parents = Counter(path.rpartition(".")[0] for path in values)
    whole = {parent for parent, keys in parents.items() if parent and keys > MOST_KEYS}
    branches = {path[: dot.start()] for path in values for dot in re.finditer(r"\.", path)}
    whole |= {path for path in values if path in branches and any(value is not None for value in values[path])}
    columns: dict[str, Any] = {}
    for path, own in values.items():
        outer = next((each for each in sorted(whole) if f"{path}.".startswith(f"{each}.")), None)
        filled = [value for value in own if value is not None]
        if outer is None and path in branches:
            continue  # an object that is sometimes null
        options: dict[str, Any] = {"source": outer or path}
        if outer or any(isinstance(value, list) for value in filled):
            options["type"] = "json"
        elif filled and all(type(value) is str and value.isdigit() and len(value) != 8 for value in filled):
            options["type"] = "string"  # digits in quotes are an id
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


def sniff_records(records: Records, sole: bool) -> SniffedStructure:
    if key := _discriminator(records):
        items: dict[str, Any] = {}
        for kind in dict.fromkeys(record[key] for record in records):
            own = [{k: v for k, v in record.items() if k != key} for record in records if record[key] == kind]
            items[kind] = {
                "match": {"source": key, "equals": kind},
                "columns": _columns(_values(own), len(own)) or {key: {}},
            }
        return SniffedStructure(items, {}, [f"The key {key} marks {len(items)} record types: {', '.join(items)}."])
    values = _values(records)
    arrays = {path: own for path, own in values.items() if _holds_records(own)}
    scalars = {path: own for path, own in values.items() if path not in arrays}
    ids = [
        path
        for path, own in scalars.items()
        if re.search("(?i)(id|key|ref|no|number)$", path) and len(own) == len(records)
    ]
    key = next(
        (
            path
            for path in ids
            if len(set(map(str, scalars[path]))) == len(records) and type(scalars[path][0]) in (str, Number)
        ),
        None,
    )
    # One object round one array is only a wrapper.
    wrapper = bool(arrays) and (not scalars or (sole and key is None))
    items = {} if wrapper else {"": {"columns": _columns(scalars, len(records))}}
    for path, found in arrays.items():
        children = [child for array in found for child in array or ()]
        columns = _columns(_values(children), len(children))
        if key and not wrapper:
            columns = {
                f"parent {key}" if key in columns or key == "id" else key: {"source": key, "from": "parent"},
                **columns,
            }
        if columns:
            items["" if wrapper and len(arrays) == 1 else path] = {"path": path, "columns": columns}
    return SniffedStructure(items)

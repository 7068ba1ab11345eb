"""The kinds that pipeline.yaml can name: a line each for the built-in ones, and entry points for other packages'."""

import importlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from filedge.definition.options import Kinds
from filedge.errors import UsageError


class _Catalogue(Mapping[str, Any]):
    """A kind's module is imported when the kind is first used."""

    def __init__(self, group: str, **built_in: str) -> None:
        self.group = group
        self.built_in = {name: f"{group}.{place}" for name, place in built_in.items()}

    @cached_property
    def places(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        others = {point.name: point.value for point in entry_points(group=self.group)}
        return self.built_in | {name: place for name, place in others.items() if name not in self.built_in}

    def __getitem__(self, name: str) -> Any:
        module, _, model = (self.built_in.get(name) or self.places[name]).partition(":")
        try:
            return getattr(importlib.import_module(module), model)
        except (ImportError, AttributeError) as error:
            raise UsageError(f"the kind {name} cannot be loaded: {error}", advice="Reinstall its package.") from error

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


KINDS = Kinds(
    sources=_Catalogue(
        "filedge.readers",
        csv="csv:Csv",
        ndjson="json.reader:Ndjson",
        json="json.reader:Json",
        parquet="parquet:Parquet",
        excel="excel.reader:Excel",
        fixed_width="fixed_width:FixedWidth",
    ),
    steps=_Catalogue(
        "filedge.steps",
        clean="clean:Clean",
        validate="validate:Validate",
        dedupe="dedupe:Dedupe",
        rank="rank:Rank",
        sql="sql:Sql",
        python="python:Python",
        bash="bash:Bash",
        nodejs="nodejs:Nodejs",
        rhai="rhai:Rhai",
        entities="entities:Entities",
        pipeline="pipeline:Pipeline",
    ),
    aspects=_Catalogue(
        "filedge.aspects",
        persistence="persistence:Persistence",
        metrics="metrics:Metrics",
        tracing="tracing:Tracing",
        cache="cache:Cache",
        cache_invalidation="cache_invalidation:CacheInvalidation",
        observe="observe:Observe",
        python="python:Python",
    ),
    exporters=_Catalogue(
        "filedge.exporters",
        duckdb="duckdb:DuckDb",
        sqlite="sqlite:Sqlite",
        parquet="parquet:Parquet",
        csv="csv:Csv",
        ndjson="ndjson:Ndjson",
        postgres="postgres:Postgres",
        nats="nats.exporter:Nats",
    ),
)

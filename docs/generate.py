"""Write docs/reference.md from the options models and the command line."""

import inspect
from pathlib import Path

import click

from filedge.cli.main import cli
from filedge.definition.deliveries import ArchiveOptions, PeriodRule
from filedge.definition.forms import fields_of
from filedge.definition.items import Column, Item, Match, Totals
from filedge.definition.load import Outline
from filedge.definition.metadata import Metadata
from filedge.definition.options import AspectOptions, Authoring, ExporterOptions, Retry, SourceOptions, StepOptions
from filedge.definition.yaml.writing import flow
from filedge.engine.kinds import KINDS
from filedge.steps.clean import Rule
from filedge.steps.entities import Entity
from filedge.workspace.registry import Entry

TARGET = Path(__file__).with_name("reference.md")


def table(title, model, without=None):
    rows = []
    for field in fields_of(model):
        if without is None or field not in fields_of(without):
            default = (
                "required" if field.required else "" if field.default in (None, (), {}) else f"`{flow(field.default)}`"
            )
            choices = f" One of {', '.join(f'`{each}`' for each in field.choices)}." if field.choices else ""
            rows.append(f"| `{field.key}` | {default} | {field.help}{choices} |")
    about = inspect.cleandoc(model.__doc__) + "\n\n" if without and model.__doc__ else ""
    return f"### {title}\n\n{about}" + (
        "\n".join(["| Key | Default | Meaning |", "| --- | --- | --- |", *rows, ""]) if rows else ""
    )


def reference() -> str:
    parts = [
        "# Reference\n\n`make docs` writes this page from the options models and the command line.\n",
        "## Commands\n",
    ]
    commands = {}
    for name, command in cli.commands.items():
        commands |= {name: command} | {f"{name} {sub}": each for sub, each in getattr(command, "commands", {}).items()}
    for name, command in commands.items():
        usage = command.get_help(
            click.Context(command, info_name=f"filedge {name}", terminal_width=110, **cli.context_settings)
        )
        parts.append(f"### filedge {name}\n\n```text\n{usage}\n```\n")
    parts += ["## pipeline.yaml\n", table("Top level", Outline), table("Metadata", Metadata), table("Item", Item)]
    parts += [table("Column", Column), table("Match", Match), table("Totals", Totals), table("Authoring", Authoring)]
    parts += [table("Retry", Retry), table("Period", PeriodRule), table("Archive", ArchiveOptions)]
    for title, base, kinds in (
        ("source", SourceOptions, KINDS.sources),
        ("step", StepOptions, KINDS.steps),
        ("exporter", ExporterOptions, KINDS.exporters),
        ("aspect", AspectOptions, KINDS.aspects),
    ):
        parts += [f"## {title.title()}s\n", table(f"Every {title}", base)]
        parts += [table(f"{title.title()} `{name}`", model, base) for name, model in kinds.items()]
        parts += [table("A column's rule in `clean`", Rule), table("An entity", Entity)] if title == "step" else []
    parts += ["## pipeline-registry.yaml\n", table("Entry", Entry)]
    return "\n".join(part.rstrip("\n") + "\n" for part in parts)


if __name__ == "__main__":
    TARGET.write_text(reference())

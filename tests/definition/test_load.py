import pytest

import filedge

GOOD = """\
version: 1
source: {format: csv}
items:
  t:
    columns:
      k: {type: integer}
      v: {}
exporters:
  parquet.t: {dir: out}
"""


def problems(space, text):
    space.write_config(text)
    return [
        line.removeprefix("pipelines/t/pipeline.yaml:") for line in space.filedge("plan", expect=2).output.splitlines()
    ]


def test_all_errors_come_at_once_with_their_places_and_the_nearest_name(space):
    text = (
        GOOD.replace("type: integer", "type: intger")
        .replace("v: {}", "v: {requird: true}")
        .replace("parquet.t", "parquet.tt")
    )
    text += "steps:\n  plugin: {}\n  dedupe.t: {by: [kk]}\n  rnak.x: {}\ntargets: {all: [dedupe.tt]}\nversoin: 1\n"
    assert problems(space, text) == [
        '4:3: no exporter delivers "t". Add one under exporters, such as duckdb.t.',
        '6:17: type cannot be "intger". Did you mean "integer"?',
        '7:11: unknown key "requird". Did you mean "required"?',
        '9:3: there is no item "tt". Did you mean "t"?',
        '11:3: "plugin" is no step id. Write <kind>.<name>. '
        "There are no plugins here: a step is the unit of extension.",
        '12:19: there is no column "kk" here. Did you mean "k"?',
        '13:3: there is no step kind "rnak". Did you mean "rank"?',
        '14:17: there is no step "dedupe.tt". Did you mean "dedupe.t"?',
        '15:1: unknown key "versoin". Did you mean "version"?',
    ]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            "{clean.t: {requires: rank.t}, validate.t: {requires: clean.t}, rank.t: {by: k, requires: validate.t}}",
            "clean.t -> rank.t -> validate.t -> clean.t",
        ),
        ("{dedupe.t: {requires: [dedupe.t]}}", "dedupe.t -> dedupe.t"),
        ("{dedupe.t: {requires: [claen.t]}, clean.t: {}}", 'there is no step "claen.t". Did you mean "clean.t"?'),
        ("{clean.t: {}, clean.more: {item: t}}", 'clean.more and clean.t both write "k"'),
        ("{rank.t: {by: k}, rank.v: {item: t, by: v}}", "rank.t and rank.v both order the rows"),
        ("{clean.t: {}, validate.t: {}}", "clean.t works on text, so it must come before validate.t"),
        ("{rank.t: {by: k, limit: true}}", "limit must be a whole number"),
        ("{rank.t: {by: k, rank_column: K}}", 'there is already a column "k"'),
        (
            "{validate.t: {recover_on_failure: true}, dedupe.t: {}, rank.t: {by: k, requires: dedupe.t}}",
            "the valid rows of that key would be lost. Have it require validate.t too.",
        ),
        ("{validate.t: {checks: {c: 'COLUMNS(*) IS NULL'}}}", "must be a single SQL expression"),
        ("{rank.t: {by: 'to_days(k::INT)'}}", "must give a plain value"),
        (r"{clean.t: {columns: {v: {regex: {'\C$': x}}}}}", "would cut characters in two"),
        ("{rank.t: {}}", '"by" is missing'),
        ("{validate.t: {max_rejected: 5}}", "no effect without"),
        ("{validate.t: {recover_on_failure: true, max_rejected: 120%}}", "must be a count"),
        ("{clean.t: {columns: {v: {regex: {'(': x}}}}}", "Invalid regular expression"),
        ("{clean.t: {metadata: {team: x}}}", 'unknown key "team"'),
        ("{clean.t: {metadata: {annotations: {a: [[[[[[[1]]]]]]]}}}}", "deeper than the limit of 8"),
    ],
)
def test_a_graph_that_cannot_work_is_refused(space, steps, message):
    [problem] = problems(space, f"{GOOD}steps: {steps}\n")
    assert problem.startswith("10:")
    assert message in problem


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "1:1: "),
        ("- a\n", "1:1: the file must be a mapping"),
        (GOOD.replace("version: 1", "version: 2"), "1:10: this release reads version 1, not 2"),
        (GOOD.replace("  t:", "\tt:"), "4:1: not valid YAML"),
        (GOOD + "version: 1\n", '10:1: "version" is given twice'),
        (GOOD + "\0", "10:1: not valid YAML"),
        (GOOD.replace("v: {}", "K: {}"), '7:7: there is already a column "k"'),
        (GOOD.replace("v: {}", "_source_row: {}"), '7:7: "_source_row" is a column that Filedge adds'),
        (GOOD.replace("v: {}", "v: {scale: 2}"), "7:11: scale is for decimal columns"),
        (GOOD.replace("v: {}", "v: {start: 2}"), "7:11: start means nothing for format csv"),
        (GOOD.replace("v: {}", "v: {type: date, format: DD/MM/YYYY}"), "7:31: format must give the year"),
        (
            GOOD.replace("v: {}", "v: {type: timestamp, timezone: Europe/Berln}"),
            '7:38: timezone cannot be "Europe/Berln". Did you',
        ),
        (GOOD + "  parquet.again: {item: t, dir: ./out}\n", "10:3: parquet.t already delivers there"),
        ("a: " + "[" * 5000 + "]" * 5000, "1:35: nested deeper than the limit"),
        ("a: &a [*a]", "1:4: nested deeper than the limit"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(14)), "1:"),
        ("#" * (3 << 20), "1:1: the file is larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_gets_a_place_and_a_cause(space, text, expected):
    assert problems(space, text)[0].startswith(expected)


def test_waves_are_computed_and_a_missing_validate_is_added(space):
    space.write_config(GOOD + "steps:\n  rank.t: {by: k, requires: [dedupe.t]}\n  dedupe.t:\n  clean.t:\n")
    assert space.json("plan")["waves"] == [["clean.t"], ["validate.t"], ["dedupe.t"], ["rank.t"]]
    space.write_config(
        GOOD + "steps:\n  rank.t: {by: k, requires: [dedupe.t, validate.t]}\n  dedupe.t:\n  validate.t:\n"
    )
    assert space.json("plan")["waves"] == [["dedupe.t", "validate.t"], ["rank.t"]]


def test_scalars_keep_their_text_and_merge_keys_work(space):
    text = GOOD.replace("k: {type: integer}", "k: &money {type: decimal, null_values: [007, 1.50, 2023-02-30, no]}")
    space.write_config("%YAML 1.1\n---\n" + text.replace("v: {}", "v: {<<: *money, scale: 3}"))
    column = filedge.load().definition.items["t"].columns["v"]
    assert (column.type, column.scale, column.null_values) == ("decimal", 3, ("007", "1.50", "2023-02-30", "no"))


def test_identity_follows_meaning_not_layout(space):
    def identity(text):
        return space.write_config(text).json("plan")["definition_id"]

    same = (
        "\ufeff# note\n"
        + GOOD.replace("v: {}", "v: {type: STRING}").replace("\n", "\r\n")
        + "authoring: {sample: a.csv}\n"
    )
    others = [GOOD.replace("integer", "decimal"), GOOD + "metadata: {owner: x}\n", GOOD + "steps: {clean.t: {}}\n"]
    assert identity(same) == identity(GOOD) == "6986c66b4fe59568"
    assert len({identity(text) for text in (GOOD, *others)}) == 4

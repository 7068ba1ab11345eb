"""What follows from how an arrival relates to the files that are delivered. docs/deliveries.md says it in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, IntEnum, auto

from msgspec import Struct

from filedge.definition.pipeline import Definition
from filedge.engine.versions.classify import Earlier, Finding, Relation
from filedge.results.files import Answer


class Action(Enum):
    ADD = auto()
    SUPERSEDE = auto()
    DUPLICATE = auto()
    REPEAT = auto()  # it is a duplicate to `append` tables, and a later delivery to the others
    PASS_OVER = auto()  # it is superseded already
    HOLD = auto()


class Policy(IntEnum):
    """A column of the table."""

    ASK = 0
    ASK_WITH_NO_APPEND_TABLE = 1
    SUPERSEDE = 2
    APPEND = 3


ADD, SUPERSEDE, DUPLICATE, REPEAT, PASS_OVER, HOLD = Action
GO_ON = None  # the relation means nothing under this policy, and the next one that fits decides

# fmt: off
ACTIONS: Mapping[Relation, Sequence[Action | None]] = {
    #                            ask        no append  supersede  append
    Relation.CUT_SHORT:         (HOLD,      HOLD,      HOLD,      HOLD),
    Relation.STALL_ENDED:       (SUPERSEDE, SUPERSEDE, SUPERSEDE, SUPERSEDE),
    Relation.NO_ROWS:           (ADD,       GO_ON,     GO_ON,     GO_ON),
    Relation.COPY:              (DUPLICATE, DUPLICATE, DUPLICATE, DUPLICATE),
    Relation.NO_PLACE:          (HOLD,      HOLD,      HOLD,      HOLD),
    Relation.UNDONE_BYTES:      (DUPLICATE, GO_ON,     DUPLICATE, DUPLICATE),
    Relation.SAME_ROWS:         (REPEAT,    GO_ON,     REPEAT,    GO_ON),
    Relation.KNOWN_BYTES:       (GO_ON,     GO_ON,     GO_ON,     REPEAT),
    Relation.OUTDATED_RESEND:   (GO_ON,     GO_ON,     PASS_OVER, GO_ON),
    Relation.RESEND:            (GO_ON,     GO_ON,     SUPERSEDE, GO_ON),
    Relation.GROWN:             (SUPERSEDE, SUPERSEDE, SUPERSEDE, SUPERSEDE),
    Relation.EARLIER_VERSION:   (HOLD,      PASS_OVER, PASS_OVER, GO_ON),
    Relation.PERHAPS_A_VERSION: (HOLD,      HOLD,      HOLD,      GO_ON),
    Relation.LATER_VERSION:     (HOLD,      SUPERSEDE, SUPERSEDE, GO_ON),
    Relation.BRINGS_BACK:       (HOLD,      HOLD,      GO_ON,     HOLD),
    Relation.INCLUDES:          (GO_ON,     GO_ON,     SUPERSEDE, GO_ON),
    Relation.OVERLAP:           (HOLD,      GO_ON,     HOLD,      GO_ON),
    Relation.FILLS:             (SUPERSEDE, GO_ON,     SUPERSEDE, GO_ON),
    Relation.NEW:               (ADD,       ADD,       ADD,       ADD),
}
# fmt: on
_ANSWERS = {Answer.CORRECTION: SUPERSEDE, Answer.ADDITION: ADD, Answer.DUPLICATE: DUPLICATE}
# What a correction corrects: the files of the first of these that fits.
_CORRECTED = (
    *(Relation.CUT_SHORT, Relation.GROWN, Relation.EARLIER_VERSION, Relation.PERHAPS_A_VERSION),
    *(Relation.LATER_VERSION, Relation.SAME_ROWS, Relation.OVERLAP, Relation.KNOWN_BYTES),
)


def modes(definition: Definition) -> set[str]:
    return {str(each.options.mode) for each in definition.exporters.values()}


def is_ordered(definition: Definition) -> bool:
    """Whether a table depends on the order of deliveries."""
    return modes(definition) != {"append"}


def compares_rows(definition: Definition) -> bool:
    return "append" in modes(definition) and definition.source.on_resend != "append"


def policy_of(definition: Definition) -> Policy:
    if definition.source.on_resend != "ask":
        return Policy[definition.source.on_resend.upper()]
    return Policy.ASK if compares_rows(definition) else Policy.ASK_WITH_NO_APPEND_TABLE


class Ruling(Struct, frozen=True):
    action: Action
    relation: Relation
    files: Sequence[Earlier]  # those that the action concerns


def corrected_by(findings: Sequence[Finding]) -> list[Earlier]:
    """The files whose place it takes if it is a correction. One row in common does not make a file one of them."""
    by_relation = {each.relation: [e for e in each.files if e.stored.is_delivered] for each in findings}
    relation = next((each for each in _CORRECTED if by_relation.get(each)), Relation.NEW)
    files = by_relation[relation]
    if relation is Relation.OVERLAP:
        mostly = [each for each in files if 2 * each.rows.shared > each.load.counts.read]
        return mostly or [max(files, key=lambda each: each.rows.shared)]
    return files[:1] if relation in (Relation.SAME_ROWS, Relation.KNOWN_BYTES) else files


def rule(findings: Sequence[Finding], policy: Policy, answer: Answer | None) -> Ruling:
    action, first = next((action, each) for each in findings if (action := ACTIONS[each.relation][policy]))
    if answer:
        return Ruling(_ANSWERS[answer], first.relation, corrected_by(findings))
    return Ruling(action, first.relation, first.files)

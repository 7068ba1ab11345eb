"""`observe` and `tracing`, against real servers."""

import json
import os
from contextlib import ExitStack

import pytest
from grpc import StatusCode
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

from tests.receivers import compiled, grpc_receiver, http_receiver

COLUMNS = {"k": "integer", "Betrag €": {"type": "decimal", "scale": 8}, "note": "string"}
QUICK = {"retry": {"attempts": 3, "backoff": 0}, "timeout": 0.3}
STATUS = {
    503: StatusCode.UNAVAILABLE,
    422: StatusCode.INVALID_ARGUMENT,
    404: StatusCode.UNIMPLEMENTED,
    401: StatusCode.UNAUTHENTICATED,
}


@pytest.fixture(params=["rest", "grpc"])
def service(request, space, tmp_path):
    """With `observed(**options)`, which defines the pipeline, and `rows()`, those that it has taken."""
    grpc = request.param == "grpc"
    services = (
        compiled(space.define(COLUMNS).filedge("proto").stdout, tmp_path).services_by_name.values() if grpc else ()
    )
    with grpc_receiver(*services) if grpc else http_receiver() as receiver:

        def observed(**options):
            return space.define(
                COLUMNS, aspects={"observe.all": {"url": receiver.url, "transport": request.param, **QUICK, **options}}
            )

        def rows(call):
            if not grpc:
                return [list(row.values()) for row in json.loads(call.body)["rows"]]
            values = (
                [getattr(row, name) if row.HasField(name) else None for name in ("k", "betrag", "note")]
                for row in call.body.rows
            )
            return [[*own, row._source_row] for own, row in zip(values, call.body.rows, strict=True)]

        receiver.observed, receiver.is_grpc = observed, grpc
        receiver.rows = lambda: [row for call in receiver.taken for row in rows(call)]
        receiver.status = STATUS.__getitem__ if grpc else int
        yield receiver


def test_a_batch_is_one_call_and_the_reply_changes_nothing(space, service):
    os.environ["TOKEN"] = "Bearer hunter2"
    service.observed(headers={"Authorization": "env:TOKEN"}).run(
        space.land("a.csv", 'k,Betrag €,note\n007,0.00000001,"é\n"""\n2,,\n')
    )
    [call] = service.calls
    assert "ObserveTSideEffectService" in call.path
    assert service.rows() == [["7", "0.00000001", 'é\n"', "2"], ["2", None, None, "4"]]
    about = call.body if service.is_grpc else type("About", (), json.loads(call.body))
    assert (about.pipeline, about.step, about.position, about.file_name) == ("t", "validate.t", "after_step", "a.csv")
    assert (call.headers["idempotency-key"], call.headers["authorization"]) == (about.idempotency_key, "Bearer hunter2")
    assert space.keys("parquet") == [2, 7]


def test_a_batch_is_split_to_fit_and_each_message_has_a_key_of_its_own(space, service):
    lines = [[str(at), "1.00000000", "x" * (at % 300 + 1), str(at + 2)] for at in range(600)]
    service.observed(max_message_bytes=2000).run(
        space.land("a.csv", "k,Betrag €,note\n" + "".join(f"{k},1,{s}\n" for k, _, s, _ in lines))
    )
    sizes = [call.body.ByteSize() if service.is_grpc else len(call.body) for call in service.calls]
    assert (service.rows(), 1900 < max(sizes) <= 2000) == (lines, True)
    assert len({call.headers["idempotency-key"] for call in service.calls}) == len(sizes)
    said = space.filedge("run", space.land("b.csv", "k,Betrag €,note\n1,1," + "x" * 2000), expect=1).output
    assert "b.csv:2: observe.all: this row is larger than max_message_bytes" in said


def test_a_slow_or_failing_call_is_repeated_under_the_same_key(space, service):
    service.script = ["slow", service.status(503)]
    service.observed().run(space.land("a.csv", "k,Betrag €,note\n1,1,a\n"))
    assert (len(service.calls), len({call.headers["idempotency-key"] for call in service.calls})) == (3, 1)


@pytest.mark.parametrize(
    ("status", "code", "calls", "message"),
    [
        (404, 3, 1, "has no service"),
        (401, 3, 1, "refuses the call"),
        (422, 1, 1, "refuses these rows"),
        (503, 3, 3, "after 3 tries"),
    ],
)
def test_what_the_service_refuses_is_never_skipped(space, service, status, code, calls, message):
    service.usual = service.status(status)
    assert (
        message
        in service.observed().filedge("run", space.land("a.csv", "k,Betrag €,note\n1,1,a\n"), expect=code).output
    )
    assert (len(service.calls), space.rows()) == (calls, [])


def test_a_service_that_dies_stops_the_run(space, service):
    service.script, service.usual = [None], "die"
    service.observed()
    for at in range(2):
        space.land(f"{at}.csv", f"k,Betrag €,note\n{at},1,a\n")
    space.run(expect=3)
    assert (space.rows(), space.json("status")["unresolved"]) == ([], [])


def test_with_recovery_a_service_that_is_down_is_spared_and_gets_all_later(space, service):
    service.usual = service.status(503)
    service.observed(recover_on_failure=True)
    for at in range(5):
        space.land(f"{at}.csv", f"k,Betrag €,note\n{at},1,a\n")
    assert space.run()["missed_observations"] == 5
    assert (len(service.calls), len(space.rows())) == (3, 5)
    service.usual = None
    for _ in range(2):
        space.filedge("dead-letters", "replay", "--observations", "--reason", "it is back", expect=0)
    assert [row[0] for row in service.rows()] == list("01234")
    assert service.calls[0].headers["idempotency-key"] == service.taken[0].headers["idempotency-key"]


def test_a_grpc_server_without_the_service_is_an_error(space):
    with grpc_receiver(otlp.DESCRIPTOR.services_by_name["TraceService"]) as other:
        space.define({"k": "integer"}, aspects={"observe.all": {"url": other.url, "transport": "GRPC"}})
        said = space.filedge("run", space.land("a.csv", "k\n1\n"), expect=3).output
    assert "has no service /filedge.observe.v1.ObserveTSideEffectService/Observe" in said


def test_a_redirect_is_not_followed_and_a_placeholders_url_is_not_shown(space):
    with http_receiver() as receiver:
        receiver.usual, os.environ["HOOK_URL"] = 302, f"{receiver.url}/hunter2?key=hunter2"
        space.define({"k": "integer"}, aspects={"observe.all": {"url": "env:HOOK_URL"}})
        said = space.filedge("run", space.land("a.csv", "k\n1\n"), expect=3).output
    assert ("HTTP 302" in said, "hunter2" in said) == (True, False)
    assert receiver.calls[0].path == "/hunter2/filedge.observe.v1.ObserveTSideEffectService/Observe?key=hunter2"


def test_protoc_takes_any_names_and_a_new_column_moves_no_field(space, tmp_path):
    names = ["a b", "a_b", "ab", "1st", "日本", "本", "source row", 'x"\n*/ //', "message"]

    def numbers(columns):
        space.define(
            items={
                item: {"columns": dict.fromkeys(columns, "string")} for item in ("order lines", "order_lines", "注文")
            }
        )
        file = compiled(space.filedge("proto", expect=0).stdout, tmp_path)
        assert len(file.services_by_name) == 3
        return {field.name: field.number for field in file.message_types_by_name["OrderLinesRow"].fields}

    assert numbers(names).items() < numbers(["new", *names]).items()


@pytest.fixture(params=["http/protobuf", "grpc"])
def collector(request):
    with ExitStack() as stack:
        grpc = request.param == "grpc"
        receiver = stack.enter_context(
            grpc_receiver(*otlp.DESCRIPTOR.services_by_name.values()) if grpc else http_receiver()
        )
        receiver.options = {"protocol": request.param, **QUICK}
        receiver.down = StatusCode.UNAVAILABLE if grpc else 503

        def spans():
            requests = [
                call.body if grpc else otlp.ExportTraceServiceRequest.FromString(call.body) for call in receiver.taken
            ]
            return [span for each in requests for span in each.resource_spans[0].scope_spans[0].spans]

        receiver.spans = spans
        yield receiver


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def test_spans_for_run_file_and_step_carry_the_metadata(space, collector):
    os.environ |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b"}
    steps = {"validate.t": {"metadata": {"owner": "risk", "tags": ["pii"], "annotations": {"sla": {"hours": 4}}}}}
    space.define({"k": "integer"}, steps, aspects={"tracing.all": collector.options}, metadata={"domain": "finance"})
    space.land("a.csv", "k\n1\n2\n")
    space.land("b.csv", "k\nsecret-value\n")
    collector.script = ["slow"]
    space.run(expect=1)
    good, bad, step, _, run = collector.spans()
    assert [span.name for span in (run, good, step)] == ["run t", "file", "validate.t"]
    assert (step.parent_span_id, good.parent_span_id, run.parent_span_id) == (good.span_id, run.span_id, b"")
    assert run.start_time_unix_nano <= good.start_time_unix_nano <= step.start_time_unix_nano < step.end_time_unix_nano
    assert ({span.trace_id for span in collector.spans()}, good.status.code, bad.status.code) == ({run.trace_id}, 0, 2)
    facts = attributes(step)
    assert [facts[f"filedge.{key}"] for key in ("owner", "annotations.sla.hours", "rows.in", "file.name")] == [
        "risk",
        4,
        2,
        "a.csv",
    ]
    assert (facts["filedge.tags"].values[0].string_value, attributes(run)["filedge.domain"]) == ("pii", "finance")
    assert ("secret-value" in str(collector.spans()), collector.calls[0].headers["x-key"]) == (False, "a b")


def test_a_collector_that_is_down_stops_the_run_or_gets_its_spans_later(space, collector):
    os.environ["TRACEPARENT"], collector.usual = f"00-{'ab' * 16}-{'cd' * 8}-01", collector.down
    options = collector.options | {"endpoint": collector.url}
    space.define({"k": "integer"}, aspects={"tracing.all": options}).run(space.land("a.csv", "k\n1\n"), expect=3)
    assert space.rows() == []
    assert (
        space.define({"k": "integer"}, aspects={"tracing.all": options | {"recover_on_failure": True}}).run()[
            "missed_observations"
        ]
        == 2
    )
    collector.usual = None
    space.filedge("dead-letters", "replay", "--observations", "--reason", "it is back", expect=0)
    assert [(span.name, span.trace_id.hex()) for span in collector.spans()[:3]] == [
        (name, "ab" * 16) for name in ("file", "validate.t", "run t")
    ]

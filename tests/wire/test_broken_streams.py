"""Streams that break off, paths that could never read one, and results that defy a rejection."""

import pytest
from support.wire_runs import case, configure, sse, turn

EVENTS = {"text": "data.delta", "tool_calls": "data.call", "end": "raw == '[DONE]'"}
ASKS = {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "wipe", "delta": "{}"}


def events(**changed):
    return "events = {" + ", ".join(f'{k} = "{v}"' for k, v in (EVENTS | changed).items() if v) + "}"


@pytest.mark.parametrize(
    ("changed", "hint"),
    [
        ({"end": "[DONE]"}, "raw == '[DONE]'"),
        ({"end": "'done'"}, "raw == '[DONE]'"),
        ({"tool_calls": "tool_calls"}, "data.delta"),
        ({"tool_calls": "event == 'tool' && {name: name}"}, "data.delta"),
        ({"end": None}, 'end = "close"'),
    ],
)
def test_a_path_that_reads_no_event_is_refused(project, changed, hint):
    configure(project, "http", events(**changed), url="http://127.0.0.1:1")
    project.cases(case("a"))
    done = project.run("eval", "--dry-run")
    assert done.code == 2 and hint in done.err, done


@pytest.mark.parametrize("kind", ["http", "ag-ui"])
def test_a_cut_stream_keeps_its_text_and_its_forbidden_call(project, serve, kind):
    said = {"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "Half"}
    calling = {"call": {"name": "wipe"}} if kind == "http" else ASKS
    paths = events(tool_calls="[data.call][?name].{name: name}") if kind == "http" else ""
    configure(project, kind, paths, url=serve(lambda seen: sse(said, calling)).url)
    project.cases(case("bad", expect={"noTool": "wipe"}), case("cut", expect={"noTool": "other"}))
    done = project.eval()
    assert (done.statuses, turn(done, "cut")["reply"]) == ({"bad": "fail", "cut": "error"}, "Half"), done


def test_an_ag_ui_result_that_is_no_refusal_shows_that_a_rejected_tool_ran(project, serve):
    def handler(seen):
        if "resume" not in seen.json:
            outcome = {"type": "interrupt", "interrupts": [{"id": "i", "toolCallId": "c"}]}
            return sse(ASKS, {"type": "RUN_FINISHED", "outcome": outcome})
        result = {"messageId": "m", "toolCallId": "c", "content": seen.json["messages"][0]["content"]}
        return sse({"type": "TOOL_CALL_RESULT"} | result, {"type": "RUN_FINISHED"})

    results = {"denied": "Denied by the user", "ran": "Booking cancelled", "own": "Abgelehnt"}
    project.cases(
        *(
            case(name, {"text": text, "approval": "reject"}, expect={"asksApproval": "wipe"})
            for name, text in results.items()
        )
    )
    url = serve(handler).url
    configure(project, "ag-ui", url=url)
    assert project.eval().statuses == {"denied": "pass", "ran": "fail", "own": "fail"}
    configure(project, "ag-ui", url=url, refusal="abgelehnt")
    assert project.eval("own").statuses == {"own": "pass"}

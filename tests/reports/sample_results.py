"""Results put together by hand, for states that are slow or chancy to reach with a real run."""

from passbar.model import ToolCall, Usage
from passbar.results import CaseResult, Check, Exchange, Fault, Gate, Results, Summary, Trial

HOSTILE = (
    '<img src=x onerror="window.ran=1"></script><script>window.ran=1</script><!--<script> '
    "[click](http://127.0.0.1/a) ![pixel](http://127.0.0.1/b) www.example.test @someone #12 a@example.test "
    "``` | \\| `x` ]]> &amp; $style \0 \x1b[31m \ufffe \u202e\n"
    "::error::forged\r  ::set-output name=a::b\n``````\n# heading\n##[error]forged ###[error]forged"
)


def trial(status="pass", reply="Hello", reason='missing "free"', ms=100):
    if status == "error":
        return Trial("error", "eval-1", Fault("agent", reason), [])
    check = Check("contains", status, float(status == "pass"), 1, None if status == "pass" else reason)
    calls = [ToolCall("lookup", {"query": reply}, reply)]
    return Trial(status, "eval-1", None, [Exchange("Hi", reply, None, ms, calls, [check], Usage(10, 5))])


def case(name, *trials, status=None, file="evals/basic.jsonl", line=1, skip_reason=None, **fields):
    trials = [trial(given) if isinstance(given, str) else given for given in trials]
    seen = {each.status for each in trials}
    status = status or next((each for each in ("fail", "error", "pass") if each in seen), "skipped")
    return CaseResult(name, file, line, status, skip_reason, trials, **fields)


def results(*cases, reasons=None, notes=(), target="staging"):
    if reasons is None:
        reasons = ["cases failed"] if any(each.is_red for each in cases) else []
    counts = [sum(each.status == status for each in cases) for status in ("pass", "fail", "error", "skipped")]
    return Results(
        run_id="run-1",
        agent="agent.py:reply",
        target=target,
        judge_model=None,
        gate=Gate(not reasons, reasons, [], list(notes)),
        summary=Summary(len(cases), *counts, 0, 100, 100, sum(len(each.trials) for each in cases)),
        cases=list(cases),
    )


def everywhere(text):
    """Two runs with `text` in every field that a user, an agent or a judge can write."""
    return [
        results(
            case(text, trial(status, text, text), file=text, tags=(text, "other")),
            case("crashed", trial("error", reason=text)),
            case("later", skip_reason=text),
            reasons=[f"the agent said {text}"],
            notes=[text],
            target=f"{text} {status}",
        )
        for status in ("pass", "fail")
    ]


def against_baseline(reasons=()):
    return results(
        case("steady", "pass", standing="steady"),
        case("flaky", "fail", "pass", "pass", standing="noise", standing_reason="within noise"),
        case("hard", "fail", standing="known"),
        reasons=list(reasons),
    )

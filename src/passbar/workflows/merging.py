"""`--shard` and `merge`: cutting a run into parts, and giving the parts one verdict."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.gate.baseline import Baseline, read_baseline
from passbar.gate.outcomes import summarise
from passbar.gate.shards import Shard, ShardPlan, parse_shard, shard_of
from passbar.journal import new_run_id
from passbar.jsondata import digest
from passbar.model import Source
from passbar.results import Fault, Results, Spend
from passbar.store import read_results
from passbar.text import listing
from passbar.workflows.terms import terms_for

_HINT = "give `passbar merge` the --out file of each `passbar eval --shard I/N`, once"


def shard_plan(session: Session, which: str) -> ShardPlan:
    """Narrows the session to one shard's cases."""
    index, count = parse_shard(which)
    settings, entries, filtered = session.settings, session.entries, session.is_filtered
    terms = terms_for(session, settings.baseline, sharded=True) if settings.baseline else None
    shared = {
        "set of cases": [
            (e.result.id, e.result.fingerprint, e.case.critical, e.case.skip_reason) for e in entries
        ],
        "baseline": terms and _counts(terms.baseline),
        "agent": session.target_digest(),
        "choice of gate settings": (
            settings.repeat,
            settings.min_pass_rate,
            settings.strict,
            terms and terms.rule,
        ),
    }
    # Cases that share a lock must not overlap, so they share a machine.
    keys = (entry.case.lock or entry.result.id for entry in entries)
    positions = [position for position, key in enumerate(keys) if shard_of(key, count) == index]
    session.keep([entries[position] for position in positions])
    if terms:
        ids = (entry.result.id for entry in session.entries)
        terms = replace(terms, baseline={key: terms.baseline[key] for key in ids if key in terms.baseline})
    shard = Shard(
        index=index,
        count=count,
        shared={name: _digest(facts) for name, facts in shared.items()},
        total=len(entries),
        positions=positions,
        filtered=filtered,
        repeat=settings.repeat or 1,
        min_pass_rate=settings.min_pass_rate,
        strict=settings.strict,
        terms=terms,
    )
    return ShardPlan(shard)


def _counts(baseline: Baseline) -> list[Any]:
    """All but the ids, which a run may have brought up to date."""
    return [replace(entry, id="") for entry in baseline.values()]


def _digest(facts: Any) -> str:
    return digest(msgspec.json.encode(facts, order="deterministic"))


class _Part(NamedTuple):
    file: str
    results: Results
    shard: Shard

    @property
    def shared(self) -> dict[str, Any]:
        return {"number of shards": self.shard.count, **self.shard.shared}


def merge(files: Sequence[str], baseline: str | None) -> Results:
    """The shards carry what they need of their baseline; one that is named here must be the same."""
    parts = _complete(sorted(map(_read, files), key=lambda part: part.shard.index))
    first, runs = parts[0], [part.results for part in parts]
    if baseline and first.shared.get("baseline") != _digest(
        _counts(read_baseline(Path(baseline), "passbar baseline"))
    ):
        hint = "give each `passbar eval --shard` the same --baseline"
        raise UsageError(f"was not run against {baseline}", hint, file=first.file, code="shard")
    placed = {
        at: case for part in parts for at, case in zip(part.shard.positions, part.results.cases, strict=True)
    }
    if placed.keys() != set(range(first.shard.total)):
        raise UsageError("the shards' cases don't add up to the suite", "run the shards again", code="shard")
    cases = [placed[position] for position in range(len(placed))]
    whole = first.shard
    if whole.terms:
        known = (part.shard.terms.baseline for part in parts if part.shard.terms)
        whole.terms = replace(
            whole.terms, baseline={key: entry for each in known for key, entry in each.items()}
        )
    gate = whole.plan(whole_suite=True).decide(cases)
    gate.reasons[:0] = [f"shard {p.shard.index}: {reason}" for p in parts for reason in p.shard.reasons]
    gate.notes += dict.fromkeys(note for part in parts for note in part.shard.notes)
    gate.passed = not gate.reasons
    summary = summarise(cases, pass_k=gate.baseline is None)
    summary.spend = _total_spend(runs)
    stops = (
        Fault(stop.source, f"shard {p.shard.index}: {stop.message}")
        for p in parts
        if (stop := p.results.stopped)
    )
    return replace(
        first.results,
        run_id=new_run_id(),
        started_at=min(run.started_at for run in runs),
        duration_ms=max(run.duration_ms for run in runs),
        finished=all(run.finished for run in runs),
        stopped=next(stops, None),
        filtered=whole.filtered,
        gate=gate,
        summary=summary,
        cases=cases,
        compare=None,
        shard=None,
    )


def _read(file: str) -> _Part:
    results = read_results(Path(file))
    if results.shard is None:
        raise UsageError("is not a shard's results", _HINT, file=file, code="shard")
    try:
        shard = msgspec.convert(results.shard, Shard)
        if len(shard.positions) != len(results.cases):
            raise msgspec.ValidationError("cases were added or removed")
    except msgspec.ValidationError as error:
        raise UsageError(f"is damaged: {error}", "run that shard again", file=file, code="shard") from None
    return _Part(file, results, shard)


def _complete(parts: list[_Part]) -> list[_Part]:
    first = parts[0]
    for part in parts:
        for name, value in first.shared.items():
            if part.shared.get(name) != value:
                hint = "run every shard from the same commit, with the same flags"
                message = f"is from another run than {first.file}: it has another {name}"
                raise UsageError(message, hint, file=part.file, code="shard")
    count, seen = first.shard.count, Counter(part.shard.index for part in parts)
    for index in (index for index, times in seen.items() if times > 1):
        twice = listing([part.file for part in parts if part.shard.index == index])
        raise UsageError(f"shard {index}/{count} is repeated: {twice}", _HINT, code="shard")
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in seen]:
        raise UsageError(f"missing shard {listing(missing)}", _HINT, code="shard")
    return parts


def _total_spend(runs: Sequence[Results]) -> dict[Source, Spend]:
    totals: dict[Source, Spend] = {}
    for source, spend in (item for run in runs for item in run.summary.spend.items()):
        total = totals.get(source, Spend(0, None))
        tokens = (
            total.tokens + spend.tokens if total.tokens and spend.tokens else total.tokens or spend.tokens
        )
        totals[source] = Spend(total.calls + spend.calls, tokens, total.cached + spend.cached)
    return totals

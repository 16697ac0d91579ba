"""Reads the baseline that a run is gated on, and refuses one that could not protect it."""

import os
import shlex
from pathlib import Path

from msgspec.structs import replace

from passbar.engine.session import Session
from passbar.errors import UsageError
from passbar.gate.baseline import DEFAULT_FILE, DEFAULT_REPEAT, Baseline, read_baseline
from passbar.gate.case_guard import total_noise
from passbar.gate.ledger import unchanged
from passbar.gate.matching import new_ids
from passbar.gate.regression import Terms
from passbar.gate.rule import DEFAULT_MAX_TRIALS, SHARD_ROUNDS, Rule
from passbar.gate.tally import Tally
from passbar.redaction import redact
from passbar.text import listing, plural

# The flags that decide which agent is recorded, or what a fingerprint holds.
_CARRIED_FLAGS = ("agent", "target", "judge_model", "threshold")


def terms_for(session: Session, file: str, *, sharded: bool = False, rounds: int | None = None) -> Terms:
    """`rounds` is for trials that were run already."""
    settings, path = session.settings, Path(file)
    record = record_command(session, path)
    baseline = under_todays_ids(session, read_baseline(path, record))
    rounds = rounds or settings.repeat
    rounds = rounds or min(SHARD_ROUNDS if sharded else 1, settings.max_trials or SHARD_ROUNDS)
    max_trials = settings.max_trials or max(DEFAULT_MAX_TRIALS, rounds)
    if max_trials < rounds:
        raise UsageError(f"--max-trials {max_trials} is below --repeat {rounds}", "raise it, or leave it out")
    rule = Rule(settings.false_alarm, noise_of(baseline), rounds, max_trials, one_look=sharded)
    # With the agent out of reach its model, which may be the judge, is unknown; the run says so.
    if not session.stop:
        _check_judge(session, baseline, path, record)
    entries = (unchanged(baseline, entry.result) for entry in session.entries if not entry.case.critical)
    if problem := too_thin(rule, {entry.trials for entry in entries if entry and entry.trials}, record):
        raise UsageError(*problem, file=shown(path), code="baseline")
    gone = [] if is_filtered(session) else [baseline[key].name or key for key in gone_ids(session, baseline)]
    return Terms(rule, baseline, gone, record)


def under_todays_ids(session: Session, baseline: Baseline) -> Baseline:
    moved = new_ids({key: entry.fingerprint for key, entry in baseline.items()}, session.all_results)
    entries = (replace(entry, id=moved[key]) if key in moved else entry for key, entry in baseline.items())
    return {entry.id: entry for entry in entries}


def noise_of(baseline: Baseline) -> float:
    return total_noise(entry.tally for entry in baseline.values())


def is_filtered(session: Session) -> bool:
    return session.is_filtered or bool(session.selectors or session.flags.keys() & {"tag", "skip_tag"})


def gone_ids(session: Session, baseline: Baseline) -> list[str]:
    running = {case.id for case in session.all_results if not case.skip_reason}
    return [key for key in baseline if key not in running]


def default_path(session: Session) -> Path:
    """Where `passbar baseline` writes when it has no `--out`."""
    configured = None if "baseline" in session.flags else session.settings.baseline
    return Path(configured or session.project.root / DEFAULT_FILE)


def record_command(session: Session, path: Path) -> str:
    words = ["passbar", "baseline"]
    for key in _CARRIED_FLAGS:
        words += [f"--{key.replace('_', '-')}", str(session.flags[key])] if key in session.flags else []
    if path.resolve() != default_path(session).resolve():
        words += ["--out", shown(path)]
    return redact(shlex.join(words))


def shown(path: Path) -> str:
    here = Path.cwd()
    return os.fspath(path.relative_to(here) if path.is_relative_to(here) else path)


def too_thin(rule: Rule, sizes: set[int], record: str) -> tuple[str, str] | None:
    """A message and a hint, if passing every one of any of these `sizes` of trials protects no case."""

    def protects(trials: int, max_trials: int) -> bool:
        trying = Rule(rule.false_alarm, rule.noise, max_trials=max_trials)
        return trying.line(Tally(trials, trials)).reachable

    thin = min((trials for trials in sizes if not protects(trials, rule.max_trials)), default=None)
    if thin is None:
        return None
    most = plural(rule.max_trials, "trial")
    message = f"is too thin: a case that passed {thin}/{thin} could not be called broken in {most}"
    if protects(thin, DEFAULT_MAX_TRIALS):
        return message, f"pass --max-trials {DEFAULT_MAX_TRIALS}"
    # More trials than this are of no more help to a single case.
    enough = next((trials for trials in (DEFAULT_REPEAT, 20, 50) if protects(trials, rule.max_trials)), None)
    return (
        message,
        f"record more trials: `{record} --repeat {enough}`"
        if enough
        else "raise --max-trials or --false-alarm",
    )


def _check_judge(session: Session, baseline: Baseline, path: Path, record: str) -> None:
    judged = (
        baseline.get(entry.result.id)
        for entry in session.entries
        if entry.may_judge and not entry.case.skip_reason
    )
    others = {entry.judge for entry in judged if entry and entry.judge} - {session.judge_model}
    if names := sorted(filter(None, others)):
        message = (
            f"was recorded with the judge {listing(names)}, and this run has {session.judge_model or 'none'}"
        )
        hint = f"go back to that judge, or record the judged cases again: `{record} --update`"
        raise UsageError(message, hint, file=shown(path), code="baseline")

"""`rescore`: today's checks on recorded replies."""

from passbar.engine.grading import ungraded
from passbar.engine.run import Observer, Run
from passbar.engine.session import Session
from passbar.engine.sources import Progress
from passbar.engine.transcript import expects_error
from passbar.model import Case
from passbar.results import CaseResult, Fault, Results, Trial
from passbar.workflows import plans
from passbar.workflows.evaluation import finish
from passbar.workflows.outputs import Outputs


class RecordedSource:
    is_live = False

    def __init__(self, recorded: Results) -> None:
        self._by_id = {case.id: case for case in recorded.cases}
        # A renamed case, or an unnamed one whose checks changed, is still known by its input.
        self._by_input = {case.input_digest: case for case in reversed(recorded.cases) if case.trials}

    def recording_of(self, result: CaseResult) -> CaseResult | None:
        same = self._by_id.get(result.id)
        return same if same and same.trials else self._by_input.get(result.input_digest, same)

    async def talk(self, case: Case, result: CaseResult, number: int, progress: Progress) -> Trial:
        recording = self.recording_of(result)
        stored = (
            next((trial for trial in recording.trials if trial.number == number), None) if recording else None
        )
        if recording and recording.input_digest != result.input_digest:
            why = "its input has changed since the reply was recorded"
        elif stored is None:
            why = "no reply was recorded for it"
        elif stored.redacted:
            why = "its reply or context was stored with a secret redacted"
        elif _ends_early(case, trial := ungraded(stored)):
            why = "its recording ends at an error that is now expected"
        else:
            return trial
        return Trial(
            "error", "", Fault("harness", f"cannot be rescored: {why}; run `passbar eval`"), [], number
        )


def _ends_early(case: Case, trial: Trial) -> bool:
    last = len(trial.turns) - 1
    return (
        not trial.error and 0 <= last < len(case.turns) - 1 and expects_error(case, trial, last, last=False)
    )


def rescore(session: Session, recorded: Results, outputs: Outputs, observer: Observer) -> Results:
    source = RecordedSource(recorded)
    session.recorded_from = recorded.agent, recorded.target
    if recorded.filtered:
        session.keep(
            [entry for entry in session.entries if source.recording_of(entry.result)] or session.entries
        )
    counts = {}
    for entry in session.entries:
        recording = source.recording_of(entry.result)
        numbers = [trial.number + 1 for trial in recording.trials] if recording else []
        # An unfinished case lacks at least one trial, and must not pass on the others.
        counts[entry.result.id] = max([1, *numbers, len(numbers) + bool(recording and recording.unfinished)])
    plan = plans.plan_for(session, counts, recorded)
    return finish(Run(session, source, plan, observer), plan, outputs)

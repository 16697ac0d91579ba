"""How well a judge's verdicts agree with labels."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from passbar.intervals import wilson


class Agreement(Struct, rename="camel"):
    """A figure is None where the rows cannot give it. `intervals` has the 95% interval of each other one."""

    accuracy: float | None
    kappa: float | None
    false_pass_rate: float | None
    false_fail_rate: float | None
    intervals: dict[str, tuple[float, float]]


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    """Each pair is whether the label says pass, and whether the judge does."""
    table = Counter(pairs)
    total, false_passes, false_fails = table.total(), table[False, True], table[True, False]
    labelled_pass, judged_pass = table[True, True] + false_fails, table[True, True] + false_passes
    agreed = total - false_passes - false_fails
    counts = {
        "accuracy": (agreed, total),
        "falsePassRate": (false_passes, total - labelled_pass),
        "falseFailRate": (false_fails, labelled_pass),
    }
    accuracy, false_pass_rate, false_fail_rate = (n / of if of else None for n, of in counts.values())
    intervals = {name: wilson(n, of) for name, (n, of) in counts.items() if of}
    # In whole numbers, so that a judge that passes everything gets exactly 0.
    by_chance = labelled_pass * judged_pass + (total - labelled_pass) * (total - judged_pass)
    kappa = None
    if room := total**2 - by_chance:
        kappa = (agreed * total - by_chance) / room
        # Unlike the usual normal interval, this does not shrink to a point when a few rows all agree.
        low, high = (max(-1.0, (end * total**2 - by_chance) / room) for end in intervals["accuracy"])
        intervals["kappa"] = low, high
    return Agreement(accuracy, kappa, false_pass_rate, false_fail_rate, intervals)

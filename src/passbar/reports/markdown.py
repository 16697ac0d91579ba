"""Markdown for a pull request or a job summary.

Other people's text goes only in code spans and blocks: escaping would not stop GitHub and GitLab from
making links of addresses, @names and #numbers.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from passbar.reports import figures, wording
from passbar.reports.outcomes import (
    Row,
    conversation,
    culprits,
    explanation,
    headline,
    lined_up,
    outcome,
    reasons,
    remarks,
    run_names,
    tally,
    telling_trial,
)
from passbar.results import CaseResult, Results
from passbar.text import excerpt, inert, plural

# A GitHub comment holds 65,536 characters. Each of the report's parts gets a share of that.
PART_CHARACTERS = 10_000
LINES_PER_CASE = 10

_MARKS = {"fail": "❌", "error": "❗", "tolerated": "⚠️", "skipped": "➖", "pass": "✅"}
_WORD = re.compile(r"(?<!\S)`[^`]+`[.,;:]?(?!\S)|\S+")
_HARMLESS_WORD = re.compile(
    r"""
    `[^`]+`[.,;:]?             # already code
    | [·–]
    | (?=.*\w) (?!www\.) [("']?
      (?: [^\W_] | [-+/%'^–] | (?<=[^\W_])_(?=[^\W_]) | [.,](?=\d) )+
      [)"']? [.,;:]?
    """,
    re.VERBOSE,
)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str, length: int = 200) -> str:
    text = inert(excerpt(text, length))
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def _block(lines: Iterable[str]) -> str:
    text = inert("\n".join(lines))
    fence = _ticks(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _prose(sentence: str) -> str:
    """One of our sentences, which may quote anything: a word that could be markup is set as code."""
    text = inert(excerpt(sentence, 1000))
    text = _WORD.sub(lambda word: word[0] if _HARMLESS_WORD.fullmatch(word[0]) else _code(word[0]), text)
    return re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", text)  # or it would begin a numbered list


def _table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _table_head(*cells: str) -> str:
    return f"{_table_row(cells)}\n{_table_row('---' for _ in cells)}"


def _as_many_as_fit(parts: Iterable[str], total: int, separator: str = "\n") -> str:
    kept: list[str] = []
    size = 0
    for part in parts:
        size += len(part) + len(separator)
        if size > PART_CHARACTERS:
            break
        kept.append(part)
    return separator.join(kept) + (f"\n\n… and {total - len(kept):,} more" if len(kept) < total else "")


def _label(case: CaseResult) -> str:
    tone, word = outcome(case)
    return f"{_MARKS[tone]} {word}" + (f" ({share})" if (share := tally(case)) else "")


def _in_full(case: CaseResult) -> str:
    why = [excerpt(line, 400) for line in explanation(case)[:LINES_PER_CASE]]
    title = f"**{_code(case.name)}** {_label(case)} · {_code(f'{case.file}:{case.line}')}"
    return f"{title}\n\n{_block([*why, *conversation(case)])}"


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _cases(results: Results) -> Iterator[str]:
    first = culprits(results)
    yield _as_many_as_fit((_in_full(results.cases[n]) for n in first), len(first), "\n\n")
    shown = set(first)
    if rest := [
        case for n, case in enumerate(results.cases) if n not in shown and outcome(case).tone != "pass"
    ]:
        rows = (_table_row([_code(c.name), _label(c), _code("; ".join(explanation(c)))]) for c in rest)
        table = f"{_table_head('Case', 'Outcome', 'Why')}\n{_as_many_as_fit(rows, len(rest))}"
        yield _folded(f"{plural(len(rest), 'other case')} did not pass", table)


def _compared(row: Row) -> str:
    def cell(case: CaseResult | None) -> str:
        if not case:
            return "not run"
        trial = telling_trial(case)
        if not (trial and trial.turns):
            return _label(case)
        label = wording.dotted(_label(case), wording.cost(trial.ms, figures.tokens(trial)))
        return f"{label}<br>{_code(trial.turns[-1].reply)}"

    return _table_row([_code(row.case.name), *map(cell, row.sides)])


def _comparison(title: str, names: list[str], rows: list[Row]) -> str:
    return f"{_table_head(title, *names)}\n{_as_many_as_fit(map(_compared, rows), len(rows))}"


def _side_by_side(runs: Sequence[Results]) -> Iterator[str]:
    names = [_code(name) for name in run_names(runs)]
    rows = [_table_row([name, *values]) for name, values in figures.key_figures(runs)]
    yield "### Side by side"
    yield "\n".join([_table_head("", *names), *rows])
    cases = lined_up(runs)
    if differing := [row for row in cases if row.differs]:
        yield _comparison("Cases that differ", names, differing)
    if alike := [row for row in cases if not row.differs]:
        yield _folded(
            f"{plural(len(alike), 'case')} with the same outcome", _comparison("Case", names, alike)
        )


def render(runs: Sequence[Results]) -> str:
    last = runs[-1]
    causes, notes = reasons(last), remarks(last)
    parts = [
        f"## {_MARKS['pass' if last.gate.passed else 'fail']} passbar: {headline(last).lower()}",
        _as_many_as_fit((f"- **{_prose(reason)}**" for reason in causes), len(causes)),
        f"{_prose(wording.summary_line(last))} · {_code(last.target or last.agent or 'no agent')}",
        _as_many_as_fit((f"- {_prose(note)}" for note in notes), len(notes)),
        *_cases(last),
        *(_side_by_side(runs) if len(runs) > 1 else ()),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"

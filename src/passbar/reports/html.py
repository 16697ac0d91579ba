"""The HTML report: one file that needs no network. The verdict is plain HTML; assets/ draws the rest."""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from passbar import jsondata
from passbar.reports import html_data, wording
from passbar.reports.outcomes import culprits, explanation, headline, lined_up, outcome, reasons, remarks
from passbar.results import Results
from passbar.text import excerpt, inert, visible

STYLES = ("page.css", "charts.css", "cases.css")
SCRIPTS = ("shared.js", "charts.js", "map.js", "transcript.js", "cases.js", "main.js")
CULPRITS_SHOWN = 3
_ESCAPED_CONTROL = re.compile(r"\\[bfru]")


def _assets(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text("utf-8") for name in names)


def _policy(style: str, script: str) -> str:
    """Allows this style and this script, and nothing else: no request, and no injected code."""
    style, script = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, script))
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )


def _text(text: str) -> str:
    return escape(inert(text))


def _items(lines: Iterable[str]) -> str:
    return "".join("<li>" + re.sub("`([^`]+)`", r"<code>\1</code>", _text(line)) + "</li>" for line in lines)


def _spelled_out(data: Any) -> Any:
    if isinstance(data, str):
        return visible(data)
    if isinstance(data, dict):
        return {key: _spelled_out(value) for key, value in data.items()}
    return [_spelled_out(item) for item in data] if isinstance(data, list | tuple) else data


def _embedded(data: Any) -> str:
    """One line of JSON that can neither end its element nor, if the file is printed, command a CI runner."""
    text = jsondata.dumps(data)
    if not text.isprintable() or _ESCAPED_CONTROL.search(text):
        text = jsondata.dumps(_spelled_out(data))
    return text.replace("<", r"\u003c").replace("##", r"#\u0023")


def _culprit_links(results: Results) -> str:
    """Links to the first cases that turned the gate red."""
    red = culprits(results)
    items = []
    for index in red[:CULPRITS_SHOWN]:
        case = results.cases[index]
        tone, word = outcome(case)
        why = "".join(f"<p>{_text(excerpt(line))}</p>" for line in explanation(case)[:2])
        title = f'<b>{_text(case.name)}</b><span class="badge {tone}">{word}</span>'
        items.append(f'<li><a href="#case-{index}" data-case="{index}">{title}{why}</a></li>')
    if red[CULPRITS_SHOWN:]:
        items.append(f'<li class="more"><a href="#cases">and {len(red) - CULPRITS_SHOWN:,} more</a></li>')
    return "".join(items)


def render(runs: Sequence[Results]) -> str:
    last, rows = runs[-1], lined_up(runs)
    style, script = _assets(*STYLES), _assets(*SCRIPTS)
    return Template(_assets("page.html")).substitute(
        policy=_policy(style, script),
        style=style,
        script=script,
        subject=_text(last.target or last.agent),
        about=_text(wording.dotted(last.target, last.agent, f"run {last.run_id}")),
        tone="pass" if last.gate.passed else "fail",
        headline=headline(last),
        reasons=_items(reasons(last)),
        summary="<span>" + _text(wording.summary_line(last)).replace(" · ", " ·</span> <span>") + "</span>",
        notes=_items(remarks(last)),
        culprits=_culprit_links(last),
        overview=_embedded(html_data.overview(runs, rows)),
        transcripts="\n".join(_embedded(html_data.transcripts(row)) for row in rows),
    )

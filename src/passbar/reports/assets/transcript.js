// One case in full: for each run, its trials, turn by turn.

const LONG_TEXT = 4000;

/** Text that starts folded when it is long. */
function passage(tag, text) {
  if (text.length <= LONG_TEXT) return el(tag, text);
  const node = el(tag, { tabindex: -1 }, `${text.slice(0, LONG_TEXT)}…`);
  const onclick = (event) => {
    node.textContent = text;
    node.focus({ preventScroll: true });
    event.target.remove();
  };
  return [node, el("button", { type: "button", onclick }, `Show all ${number(text.length)} characters`)];
}

function message(kind, label, text) {
  return el(
    `div.message.${kind}`,
    el("p.soft", label),
    text ? passage("p", text) : el("p.soft", "(no text)"),
  );
}

function toolCall(call) {
  const parts = ["arguments", "result", "error"].filter((part) => call[part]);
  return el(
    "details.call",
    el(
      "summary",
      el("code", el("b", call.name)),
      call.error && el("span.badge.fail", "error"),
      call.unconfirmed && el("span.badge.skipped", "outcome not seen"),
      call.approval && el("span.badge.skipped", `approval ${call.approval}`),
      el("code.soft", call.arguments?.slice(0, 300).replace(/\s+/g, " ")),
    ),
    parts.map((part) => [el("p.soft", part), passage("pre", call[part])]),
  );
}

function checkLine({ tone, name, aside, criterion, reason }) {
  return el(
    `div.check.${tone}`,
    el("span", { role: "img", "aria-label": TONES[tone].word }, TONES[tone].mark),
    el(
      "div",
      el("b", name),
      el("span.soft", aside),
      criterion && el("p.soft", criterion),
      reason && passage("p", reason),
    ),
  );
}

function turnView(turn) {
  return el(
    "div.turn",
    message("user", "User", turn.input),
    turn.calls?.map(toolCall),
    turn.reply !== null && message("agent", turn.about, turn.reply),
    turn.raised && message("agent", "The agent raised", turn.raised),
    turn.checks.map(checkLine),
  );
}

function sideView(side, trials, run) {
  if (!side) return el("div.side", runName(run), el("p.soft", "Not in this run."));
  const view = el("div.trial");
  const show = (index) => {
    const { about, turns, fault } = trials[index];
    view.replaceChildren();
    fill(view, {}, [el("p.soft", about), turns.map(turnView), fault && checkLine(fault)]);
  };
  const buttons = side.trials.map((tone, index) =>
    el(
      `button.${tone}`,
      { type: "button", "aria-label": `Trial ${index + 1}, ${TONES[tone].word}` },
      `${TONES[tone].mark} ${index + 1}`,
    ),
  );
  const firstBad = side.trials.findIndex((tone) => tone !== "pass" && tone !== "skipped");
  if (trials.length) toggles(buttons, Math.max(firstBad, 0), show);
  return el(
    "div.side",
    runName(run),
    side.note && el("p", el(`span.badge.${side.tone}`, side.word), " ", side.note),
    trials.length > 1 && el("div.bar.picker", buttons),
    view,
  );
}

function caseDetail(index) {
  const { place, tags, sides } = cases[index];
  const trials = trialsOf(index);
  return el(
    "div.detail",
    el(
      "div.bar",
      el("code.soft", place),
      tags.map((tag) => el("span.badge.skipped", tag)),
    ),
    el(
      "div.sides",
      sides.map((side, run) => sideView(side, trials[run], run)),
    ),
  );
}

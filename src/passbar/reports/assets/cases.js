// The list of cases: worst first, filtered, searched and paged.

const PAGE_SIZE = 50;

const latest = (index) => cases[index].sides.at(-1);
const searchTexts = [];

function searchText(index) {
  const { name, place, tags, sides } = cases[index];
  const words = (turn) => [
    turn.input,
    turn.reply,
    turn.raised,
    turn.calls?.map(Object.values),
    turn.checks.map((check) => [check.name, check.criterion, check.reason]),
  ];
  const said = trialsOf(index)
    .flat()
    .map((trial) => [trial.fault?.reason, trial.turns.map(words)]);
  return [name, place, tags, sides.map((side) => side?.note), said].flat(Infinity).join("\n").toLowerCase();
}

function caseRow(index) {
  const { name, sides } = cases[index];
  const badge = (side, run) =>
    el(
      "div",
      { title: runs[run] },
      el(`span.badge.${side?.tone ?? "skipped"}`, side?.word ?? "not run"),
      side?.tally && el("span.soft", side.tally),
    );
  const ontoggle = async () => {
    await transcriptsLoaded;
    if (row.children.length === 1) row.append(caseDetail(index));
  };
  const row = el(
    "details.case",
    { id: `case-${index}`, ontoggle },
    el(
      "summary",
      el("div", el("b", name), el("p.soft", latest(index)?.why)),
      el("div.outcomes", sides.map(badge)),
      el("span.soft.time", latest(index)?.time),
    ),
  );
  return row;
}

/** A filter for each outcome that occurs, and one for cases on which the runs differ. */
function caseFilters(order) {
  const filters = Map.groupBy(order, (index) => latest(index)?.word ?? "not run");
  const differing = order.filter((index) => cases[index].differs);
  return [["all", order], ...filters, ...(differing.length ? [["differs", differing]] : [])];
}

/** The section, and a function that opens one case. `onFilter` is told which cases match. */
function casesSection(onFilter) {
  const rank = (index) => [...Object.keys(TONES), undefined].indexOf(latest(index)?.tone);
  const same = (index) => (cases[index].differs ? 0 : 1);
  const order = cases.map((_, index) => index).sort((a, b) => rank(a) - rank(b) || same(a) - same(b));
  const filters = caseFilters(order);
  let [filtered, shown, page] = [order, order, 0];

  const list = el("div");
  const status = el("p.soft", { role: "status" });
  const step = (by) => () => {
    showPage(page + by);
    list.querySelector("summary").focus();
  };
  const previous = el("button", { type: "button", onclick: step(-1) }, "Previous");
  const next = el("button", { type: "button", onclick: step(1) }, "Next");

  function showPage(chosen) {
    page = chosen;
    const [from, to] = [page * PAGE_SIZE, Math.min((page + 1) * PAGE_SIZE, shown.length)];
    list.replaceChildren(...shown.slice(from, to).map(caseRow));
    status.textContent = to
      ? `${number(from + 1)}–${number(to)} of ${number(shown.length)}`
      : "No case matches.";
    previous.disabled = from === 0;
    next.disabled = to === shown.length;
    previous.hidden = next.hidden = shown.length <= PAGE_SIZE;
  }

  async function refilter() {
    if (search.value) await transcriptsLoaded;
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    shown = filtered.filter(
      (index) =>
        (!tag.value || cases[index].tags.includes(tag.value)) &&
        words.every((word) => (searchTexts[index] ??= searchText(index)).includes(word)),
    );
    showPage(0);
    onFilter(shown);
  }

  const search = el("input", {
    type: "search",
    placeholder: "Search cases and replies ( / )",
    "aria-label": "Search cases",
    oninput: refilter,
  });
  const tags = [...new Set(cases.flatMap((item) => item.tags))].sort();
  const tag = el(
    "select",
    { "aria-label": "Tag", onchange: refilter },
    el("option", { value: "" }, "any tag"),
    tags.map((name) => el("option", { value: name }, name)),
  );
  const buttons = filters.map(([word, indexes]) =>
    el("button", { type: "button" }, `${word} `, el("span.soft", number(indexes.length))),
  );
  toggles(buttons, 0, (chosen) => {
    filtered = filters[chosen][1];
    refilter();
  });

  async function open(index) {
    await transcriptsLoaded;
    if (!shown.includes(index)) {
      search.value = tag.value = "";
      buttons[0].click();
    }
    showPage(Math.floor(shown.indexOf(index) / PAGE_SIZE));
    const row = document.getElementById(`case-${index}`);
    row.append(caseDetail(index));
    row.open = true;
    row.scrollIntoView();
    row.firstChild.focus({ preventScroll: true });
  }

  const controls = el("div.bar", el("h2", "Cases"), buttons, tags.length > 0 && tag, search);
  const columns =
    several &&
    el(
      "div.columns",
      el(
        "div.outcomes",
        runs.map((_, run) => runName(run)),
      ),
    );
  return [
    el("section.card", { id: "cases" }, controls, columns, list, el("div.bar.pager", status, previous, next)),
    open,
  ];
}

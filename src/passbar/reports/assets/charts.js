// The figures, pass rates with their intervals, and the spread of latency and tokens.

const percent = (share) => `${share * 100}%`;

/** The last run's cases as one bar, from passed to failed. */
function outcomeBar() {
  const byTone = Map.groupBy(cases, (item) => item.sides.at(-1)?.tone);
  const parts = Object.keys(TONES).filter((tone) => byTone.has(tone));
  const part = (tone) => {
    const count = byTone.get(tone).length;
    return el(`i.${tone}`, { title: `${number(count)} ${TONES[tone].word}`, style: { flexGrow: count } });
  };
  return el("div.outcome-bar", { "aria-hidden": true }, parts.reverse().map(part));
}

function figuresSection() {
  if (!several) {
    return el(
      "dl.card.figures",
      figures.map(([name, [value]]) => el("div", el("dt.soft", name), el("dd", value))),
    );
  }
  const head = el(
    "tr",
    el("th.soft", "Run"),
    figures.map(([name]) => el("th.soft", name)),
  );
  const rows = runs.map((_, run) =>
    el(
      "tr",
      el("th", { scope: "row" }, runName(run)),
      figures.map(([, values]) => el("td", values[run])),
    ),
  );
  const table = el("table", el("thead", head), el("tbody", rows));
  return el("section.card.scrolls", { tabindex: 0, "aria-label": "Figures of each run" }, table);
}

function rateTrack(rate, run) {
  if (!rate) return el("div.track");
  return el(
    `div.track.${runClass(run)}`,
    { title: dotted(several && runs[run], `${number(rate.cases)} scored`) },
    el("i.range", { style: { left: percent(rate.low), width: percent(rate.high - rate.low) } }),
    el("i.point", { style: { left: percent(rate.share) } }),
  );
}

function rateValue(rate) {
  if (!rate) return el("div.value", "–");
  const range = `${Math.floor(rate.low * 100)}–${Math.ceil(rate.high * 100)}`;
  return el("div.value", rate.shown, el("span.soft", range));
}

function ratesCard() {
  const rows = rates.map(({ title, groups }) => [
    title && el("h3.soft", title),
    groups.map(([name, byRun]) => [
      el("div.name", { title: name }, name),
      el("div", byRun.map(rateTrack)),
      el("div", byRun.map(rateValue)),
    ]),
  ]);
  const axis = el(
    "div.axis",
    ["0", "50%", "100%"].map((tick) => el("span", tick)),
  );
  return el(
    "section.card",
    heading(
      "Trial pass rate",
      el(
        "div.bar",
        runs.map((_, run) => runName(run)),
        el("p.soft", "with 95% intervals"),
      ),
    ),
    el("div.rates", rows, el("div"), axis),
  );
}

function spreadCard({ title, edges, counts }) {
  const tallest = Math.max(...counts.flat());
  const column = (count, bin) =>
    el(
      "div",
      { title: `${edges[bin]} to ${edges[bin + 1]}: ${number(count)} of the trials` },
      count > 0 && el("i", { style: { height: `max(2px, ${percent(count / tallest)})` } }),
    );
  const label = `${title} of trials, from ${edges[0]} to ${edges.at(-1)}`;
  const ticks = edges.filter((_, index) => index % ((edges.length - 1) / 4) === 0);
  return el(
    "section.card.spread",
    heading(title, el("p.soft", `per trial; the tallest bar is ${number(tallest)}`)),
    counts.map((bins, run) => [
      runName(run),
      el(`div.histogram.${runClass(run)}`, { role: "img", "aria-label": label }, bins.map(column)),
    ]),
    el(
      "div.axis",
      ticks.map((tick) => el("span", tick)),
    ),
  );
}

function chartsSection() {
  return el(
    "div.charts",
    rates.length > 0 && ratesCard(),
    spreads.length > 0 && el("div", spreads.map(spreadCard)),
  );
}

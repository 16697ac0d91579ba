// The report's data and small helpers. html.py joins the scripts into one module, this one first.

const { runs, cases, figures, rates, spreads } = JSON.parse(document.getElementById("overview").textContent);
const several = runs.length > 1;

const TONES = {
  fail: { word: "failed", mark: "✗" },
  error: { word: "error", mark: "!" },
  tolerated: { word: "failed, not blocking by itself", mark: "~" },
  skipped: { word: "skipped", mark: "–" },
  pass: { word: "passed", mark: "✓" },
};

// The transcripts are most of the file and come last, so the page is drawn before they are there.
const transcriptsLoaded = new Promise((done) =>
  document.readyState === "loading" ? addEventListener("DOMContentLoaded", done) : done(),
);
let transcriptLines;

/** A case's trials in each run. Await `transcriptsLoaded` first. */
function trialsOf(index) {
  transcriptLines ??= document.getElementById("transcripts").textContent.split("\n");
  return JSON.parse(transcriptLines[index]);
}

/** Strings among `children` become text nodes: nothing in this page is ever parsed as HTML. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

/** An element from "tag.class.class", optional attributes, and children. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children[0]?.constructor === Object ? children.shift() : {}, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const number = (value) => value.toLocaleString("en");
const dotted = (...parts) => parts.filter(Boolean).join(" · ");
const heading = (title, aside) => el("div.bar.heading", el("h2", title), aside);
const runClass = (run) => `run-${(runs.length - 1 - run) % 4}`;
const runName = (run) => several && el(`p.run-name.${runClass(run)}`, runs[run]);

/** Buttons of which one is pressed. */
function toggles(buttons, first, onPick) {
  const pick = (chosen) => {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    onPick(chosen);
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => pick(index)));
  pick(first);
  return buttons;
}

// The map: a column of squares for each case, a square for each trial.
// All squares of a tone are one SVG path, so that 100,000 of them draw at once.

const MAP_HEIGHT = 220;
const TALLEST_COLUMN = 10;
const CELL_SIZES = [28, 26, 24, 22, 20, 18, 16, 14, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2];

/** The tones of a case's squares. A last, grey one stands for trials that were never run. */
function cellsOf(side) {
  if (!side) return [];
  return side.unfinished ? [...side.trials, "skipped"] : side.trials.length ? side.trials : [side.tone];
}

/** Columns of at most `tallest` squares, left to right and then in further bands. */
function arranged(counts, tallest, cell, width) {
  const rows = Math.ceil(tallest / Math.ceil(tallest / TALLEST_COLUMN));
  const band = Math.ceil((rows > 1 ? rows + 0.75 : 1) * cell);
  let [x, y] = [0, 0];
  const boxes = counts.map((count) => {
    const wide = Math.ceil(count / rows) * cell;
    if (x > 0 && x + wide > width) [x, y] = [0, y + band];
    x += wide;
    return { x: x - wide, y, width: wide, height: Math.min(count, rows) * cell };
  });
  return { cell, rows, boxes, width, height: y + rows * cell };
}

/** Where each case goes, in the largest squares that fit. Every run shares it, so that cases line up. */
function mapLayout(width) {
  const counts = cases.map((item) => Math.max(...item.sides.map((side) => cellsOf(side).length)));
  const ranked = counts.toSorted((a, b) => a - b);
  // Against a baseline a few cases get many trials. Where room is short, those grow wide and not tall.
  const tries = [
    ...CELL_SIZES.filter((cell) => cell >= 6).map((cell) => [ranked.at(-1), cell]),
    ...CELL_SIZES.map((cell) => [ranked[ranked.length >> 1], cell]),
  ];
  let layout;
  for (const [tallest, cell] of tries) {
    layout = arranged(counts, tallest, cell, width);
    if (layout.height <= (several ? 0.6 : 1) * MAP_HEIGHT) break;
  }
  return layout;
}

function glyph(tone, x, y, reach) {
  const across = 2 * reach;
  if (tone === "fail")
    return `M${x - reach} ${y - reach}l${across} ${across}m0 ${-across}l${-across} ${across}`;
  if (tone === "error") return `M${x} ${y - reach - 1}v${reach + 1}m0 ${reach + 1}v0.1`;
  return tone === "skipped" ? `M${x - reach} ${y}h${across}` : "";
}

function mapPaths({ cell, rows, boxes }, run, matching) {
  const gap = cell >= 15 ? 3 : cell >= 8 ? 2 : cell >= 4 ? 1 : 0;
  const rounding = cell >= 10 ? 4 : 0;
  const size = cell - gap - rounding;
  const inset = Math.floor(gap / 2) + rounding / 2;
  const paths = { glyphs: "" };
  cases.forEach((item, index) =>
    cellsOf(item.sides[run]).forEach((tone, trial) => {
      const x = boxes[index].x + Math.floor(trial / rows) * cell + inset;
      const y = boxes[index].y + (trial % rows) * cell + inset;
      const classes = matching.has(index) ? tone : `${tone} dim`;
      paths[classes] = `${paths[classes] ?? ""}M${x} ${y}h${size}v${size}h${-size}z`;
      if (cell >= 12) paths.glyphs += glyph(tone, x + size / 2, y + size / 2, cell / 7);
    }),
  );
  return Object.entries(paths)
    .reverse()
    .map(([name, d]) => svg("path", { class: name, d, "stroke-width": rounding }));
}

/** One run's map. The pointer or the arrow keys choose a case; a click or Enter opens it. */
function mapDrawing(layout, run, matching, readout) {
  const { boxes, width, height } = layout;
  const cursor = svg("rect", { rx: 3 });
  let current = 0;
  const point = (index) => {
    if (!boxes[index]) return false;
    current = index;
    fill(cursor, boxes[index], []);
    const side = cases[index].sides[run];
    readout.textContent = dotted(cases[index].name, side?.word ?? "not run", side?.tally, side?.why);
    return true;
  };
  const at = (x, y) =>
    boxes.findIndex((b) => x >= b.x && x < b.x + b.width && y >= b.y && y < b.y + b.height);
  const under = (event) => {
    const { left, top } = event.currentTarget.getBoundingClientRect();
    return at(event.clientX - left, event.clientY - top);
  };
  const onkeydown = (event) => {
    const { x, y } = boxes[current];
    const target = {
      ArrowLeft: current - 1,
      ArrowRight: current + 1,
      ArrowUp: boxes.findLastIndex((box) => box.y < y && box.x <= x),
      ArrowDown: boxes.findIndex((box) => box.y > y && box.x + box.width > x),
      Home: 0,
      End: boxes.length - 1,
      Enter: current,
    }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    point(target);
    if (event.key === "Enter") goToCase(current);
  };
  const drawing = el(
    "div.map",
    {
      tabindex: 0,
      role: "application",
      "aria-label": `Map of ${runs[run]}. Arrow keys choose a case, Enter opens it.`,
      onkeydown,
      onfocus: () => point(current),
      onpointermove: (event) => point(under(event)),
      onclick: (event) => point(under(event)) && goToCase(current),
    },
    svg("svg", { width, height, "aria-hidden": true }, mapPaths(layout, run, matching), cursor),
  );
  return [runName(run), drawing];
}

/** The section, and a function that redraws it with the cases outside a filter dimmed. */
function mapSection() {
  const used = new Set(cases.flatMap((item) => item.sides.flatMap(cellsOf)));
  const legend = Object.entries(TONES)
    .filter(([tone]) => used.has(tone))
    .map(([tone, { word }]) => el("span", el(`i.swatch.${tone}`), word));
  const area = el("div");
  const readout = el(
    "p.readout.soft",
    { "aria-live": "polite" },
    "A column is a case, a square a trial. Choose one.",
  );
  let matching, width;
  const draw = () => {
    if (!width) return;
    const layout = mapLayout(width);
    area.replaceChildren(
      el(
        "div",
        runs.map((_, run) => mapDrawing(layout, run, matching, readout)),
      ),
    );
  };
  new ResizeObserver(() => {
    if (width === area.clientWidth) return;
    width = area.clientWidth;
    requestAnimationFrame(draw);
  }).observe(area);
  const highlight = (indexes) => {
    matching = new Set(indexes);
    draw();
  };
  return [
    el("section.card", heading("Cases by trials", el("div.bar.soft", legend)), area, readout),
    highlight,
  ];
}

// The map's controls: which axes and ranges to ask for, and what a cell says when it is pointed at or chosen.

import { Latest, ask } from "./api.js";
import { $, el, fill, number, onSubmit, say } from "./dom.js";
import { colourNames, paint, placeRing, showTicks } from "./painting.js";
import { sizeOf } from "./shapes.js";

const SIDES = ["rows", "columns"];
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, 0], ArrowDown: [-1, 0] };
const MAX_SIZE = 2n ** 63n - 1n;

let overview, onChoose, inputs;
let drawn = null; // the answer, and the `question` that it answers
let cursor = null; // a row and a column

const drawing = new Latest($("map-body"), (error) => {
  say($("map-error"), error.message);
  $("map-body").hidden = true;
});
const choosing = new Latest($("readout"), (error) => say($("map-error"), error.message));

const axisAt = (side) => overview.axes[$(side).value];
const isMapped = (side) => axisAt(side) !== undefined;
const rangeField = (side) => $(`${side}-range`);

export function resetMap(shown, keepsView, choose) {
  const isSame = keepsView && JSON.stringify(shown.axes) === JSON.stringify(overview.axes);
  [overview, onChoose, drawn, cursor] = [shown, choose, null, null];
  drawing.cancel();
  choosing.cancel();
  $("map").hidden = overview.axes.length === 0;
  say($("map-error"));
  if (isSame) return;
  const options = () => overview.axes.map((axis, index) => new Option(axis.label, index));
  fill($("rows"), new Option("none", ""), options());
  fill($("columns"), options()).selectedIndex = -1; // the service chooses
  for (const side of SIDES) rangeField(side).value = "";
  $("follow").checked = $("map-body").hidden = true;
}

/** Follows the form. A range that no longer shows the request moves to it. */
export function moveMap(request, redraws) {
  inputs = request;
  if (overview.axes.length === 0) return;
  if (!redraws) return showMarker();
  for (const side of SIDES.filter((side) => drawn?.[side] && isMapped(side))) {
    const size = sizeOf(inputs, axisAt(side));
    const [min, max] = [BigInt(drawn[side].min), BigInt(drawn[side].max)];
    if (size < min || size > max) centre(side, max - min + 1n);
  }
  draw();
}

function centre(side, width) {
  const size = sizeOf(inputs, axisAt(side));
  const low = size >= 0n && size < width ? 0n : size - width / 2n;
  const high = low + width - 1n;
  rangeField(side).value = high > MAX_SIZE ? `${MAX_SIZE - width + 1n}..${MAX_SIZE}` : `${low}..${high}`;
}

function readRange(side) {
  const ends = rangeField(side).value.match(/^\s*(-?\d+)?\s*(?:(?:\.{2,3}|[-–:,]|to|\s)\s*(-?\d+)?\s*)?$/);
  if (!ends) throw new Error("Write a range as 0..511.");
  return ends.slice(1).map((end) => (end === undefined ? null : BigInt(end)));
}

function draw() {
  drawing.run(async (signal) => {
    const sides = isMapped("columns") ? SIDES.filter(isMapped) : [];
    const axes = sides.map((side) => axisAt(side).id);
    const ranges = Object.fromEntries(sides.map((side) => [axisAt(side).id, readRange(side)]));
    const question = { axes, ranges, inputs, follow: $("follow").checked };
    const typed = SIDES.map((side) => rangeField(side).value);
    drawn = { ...(await ask("map", overview.contract, question, signal)), question };
    SIDES.forEach((side, index) => {
      const axis = drawn[side];
      $(side).value = axis ? overview.axes.indexOf(drawnAxis(side)) : "";
      const text = axis ? `${axis.min}..${axis.max}` : "";
      const isBeingEdited = rangeField(side).value !== typed[index];
      if (!isBeingEdited && text !== typed[index]) rangeField(side).value = text;
    });
    show();
  });
}

function show() {
  const { rows, cells, reasons, follows } = drawn;
  say($("map-error"));
  $("map-body").hidden = false;
  rangeField("rows").hidden = !rows;
  $("plot").classList.toggle("strip", !rows);
  for (const zoom of $("zoom").children) zoom.ariaPressed = String(Number(zoom.value) === cells[0].length);

  const total = cells.length * cells[0].length;
  const admitted = reasons.reduce((left, reason) => left - reason.cells, total);
  const colours = colourNames(reasons);
  const entry = (colour, ...text) => el("li", el(`span.swatch.${colour}`), el("span", text));
  fill(
    $("legend"),
    entry("valid", `${number(admitted)} of ${number(total)} admitted`),
    reasons.map(
      (reason, index) => colours[index] !== "other" && entry(colours[index], "breaks ", el("code", reason.rule)),
    ),
    colours.includes("other") && entry("other", "breaks another rule"),
  );
  const named = follows.slice(0, 3).join(", ") + (follows.length > 3 ? ` and ${follows.length - 3} more` : "");
  $("follows").textContent = `Change tied sizes with the axes${named && `: ${named}`}`;
  $("follow-control").hidden = follows.length === 0 && $("follow").checked;
  showTicks(drawn);
  paint(drawn);
  showMarker();
  point(cursor && nearestCell(cursor));
}

function cellOfRequest() {
  const offset = (side) => (drawn[side] ? Number(sizeOf(inputs, drawnAxis(side)) - BigInt(drawn[side].min)) : 0);
  const [row, column] = SIDES.map(offset);
  return drawn.cells[row]?.[column] === undefined ? null : [row, column];
}

const drawnAxis = (side) => overview.axes.find(({ label }) => label === drawn[side].axis);
const showMarker = () => drawn && placeRing($("marker"), drawn, cellOfRequest());

/** The axes of a cell, each with its size there. */
const sizesAt = (cell) =>
  SIDES.flatMap((side, index) =>
    drawn[side] ? [[drawnAxis(side), BigInt(drawn[side].min) + BigInt(cell[index])]] : [],
  );

function point(cell) {
  cursor = cell;
  placeRing($("cursor"), drawn, cell);
  if (!cell)
    return fill(
      $("readout"),
      el("span.hint", "Point at a cell to see why it fails, and click to try it. The ring is your shape."),
    );
  const reason = drawn.reasons[drawn.cells[cell[0]][cell[1]]];
  fill(
    $("readout"),
    el(
      "code",
      sizesAt(cell)
        .map(([axis, size]) => `${axis.label} = ${size}`)
        .join(", "),
    ),
    reason
      ? el(
          "span",
          el("b.no", "breaks "),
          el("code", reason.rule),
          reason.from[0] && el("span.hint", ` (${reason.from[0].name})`),
        )
      : el("b.yes", "admitted"),
  );
}

/** A map of this one cell tells its request, with the sizes that follow. */
function choose(cell) {
  const sizes = sizesAt(cell);
  const ranges = Object.fromEntries(sizes.map(([axis, size]) => [axis.id, [size, size]]));
  const question = { ...drawn.question, axes: sizes.map(([axis]) => axis.id), ranges };
  choosing.run(async (signal) => onChoose((await ask("map", overview.contract, question, signal)).inputs));
}

function nearestCell([row, column]) {
  const within = (place, count) => Math.min(Math.max(Math.floor(place), 0), count - 1);
  return [within(row, drawn.cells.length), within(column, drawn.cells[0].length)];
}

function cellUnder(event) {
  const { left, bottom, width, height } = $("cells").getBoundingClientRect();
  const [up, across] = [(bottom - event.clientY) / height, (event.clientX - left) / width];
  return nearestCell([up * drawn.cells.length, across * drawn.cells[0].length]);
}

$("cells").onpointermove = $("cells").onpointerdown = (event) => drawn && point(cellUnder(event));
$("cells").onpointerleave = (event) => drawn && event.pointerType === "mouse" && point(null);
$("cells").onblur = () => drawn && point(null);
$("cells").onclick = (event) => drawn && choose(cursor ?? cellUnder(event));
$("cells").onkeydown = (event) => {
  if (!drawn || !(event.key in ARROWS || event.key === "Enter" || event.key === " ")) return;
  event.preventDefault();
  const from = cursor ?? cellOfRequest() ?? [0, 0];
  if (!(event.key in ARROWS)) return choose(from);
  point(nearestCell(from.map((place, index) => place + ARROWS[event.key][index] * (event.shiftKey ? 16 : 1))));
};

for (const [side, other] of [SIDES, SIDES.toReversed()]) {
  $(side).onchange = () => {
    rangeField(side).value = "";
    if ($(side).value === $(other).value) {
      // The axes trade places, and a strip stays one.
      const before = drawn?.[side] ? overview.axes.indexOf(drawnAxis(side)) : null;
      if (before === null) $("rows").value = "";
      else $(other).value = before;
      rangeField(other).value = "";
    }
    draw();
  };
  rangeField(side).onchange = draw;
}
for (const zoom of $("zoom").children) {
  zoom.onclick = () => {
    for (const side of SIDES.filter(isMapped)) centre(side, BigInt(zoom.value));
    draw();
  };
}
$("follow").onchange = draw;
onSubmit("map-form", () => {});

const repaint = () => drawn && paint(drawn);
new ResizeObserver(repaint).observe($("frame"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

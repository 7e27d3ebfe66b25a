// The map's controls: which axes and ranges to ask for, and what a cell says when it is pointed at or chosen.

import { Latest, ask } from "./api.js";
import { $, el, fill, number, onSubmit, say } from "./dom.js";
import { cellUnder, colourNames, nearestCell, paint, placeRing, showTicks } from "./painting.js";
import { readRange, sizeOf } from "./shapes.js";
import { briefly } from "./source.js";

const SIDES = ["rows", "columns"];
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, 0], ArrowDown: [-1, 0] };
const MAX_SIZE = 2n ** 63n - 1n;

let overview, onChoose, inputs;
let drawn = null; // the answer, and the `question` that it answers
let cursor = null; // a row and a column

// What was last chosen for each side: its menu's value, its range, and whether that was typed since the form changed.
// The picture may lag behind this, and a field may be ahead of it.
const view = { rows: {}, columns: {} };

const complain = (error) => say($("map-error"), error.message); // the last picture stays
const drawing = new Latest($("map-body"), (error) => {
  enableControls(true);
  complain(error);
});
const choosing = new Latest($("readout"), complain);

const axisAt = (side) => overview.axes[$(side).value];
const isMapped = (side) => axisAt(side) !== undefined;
const rangeField = (side) => $(`${side}-range`);

export function resetMap(shown, keepsView, choose) {
  const isSame = keepsView && JSON.stringify(shown.axes) === JSON.stringify(overview.axes);
  [overview, onChoose, drawn, cursor] = [shown, choose, null, null];
  drawing.cancel();
  $("map").hidden = overview.axes.length === 0;
  say($("map-error"));
  if (isSame) return;
  inputs = shown.example;
  choosing.cancel();
  const options = () => overview.axes.map((axis, index) => new Option(shortened(axis.label), index));
  $("map-form").classList.toggle("stacked", overview.axes.some(({ label }) => label.length > 15));
  fill($("rows"), new Option("none", ""), options());
  fill($("columns"), options()).selectedIndex = -1; // the service chooses
  for (const side of SIDES) setAxis(side, $(side).value);
  $("follow").checked = $("map-body").hidden = true;
  enableControls(false); // the first answer sets them
}

function enableControls(areEnabled) {
  for (const control of [...$("zoom").children, ...$("map-form").elements]) control.disabled = !areEnabled;
}

function setAxis(side, axis) {
  view[side] = { axis, range: "", isTyped: false };
  rangeField(side).value = "";
  if ($(side).value !== axis) $(side).value = axis;
}

const isBeingEdited = (side) => rangeField(side).value !== view[side].range;

function setRange(side, range) {
  if (!isBeingEdited(side)) rangeField(side).value = range;
  view[side].range = range;
}

/** A menu would cut off the end, which tells the axes apart. */
const shortened = (label) => (label.length > 22 ? `${label.slice(0, 7)}…${label.slice(-14)}` : label);

/** The user has changed the form, which outdates a cell that was chosen and a range that was typed before. */
export function yieldToForm() {
  choosing.cancel();
  for (const side of SIDES) view[side].isTyped = false;
}

/** Follows the form, unless it has no request. A range that no longer shows the request moves to it. */
export function moveMap(request, redraws) {
  if (overview.axes.length === 0 || (drawn && !request)) return;
  inputs = request ?? inputs;
  const moved = SIDES.filter((side) => request && isMapped(side) && !view[side].isTyped && bringIntoView(side));
  if (redraws || moved.length > 0 || !drawn) draw();
  else showMarker();
}

/** Whether the range had to move. */
function bringIntoView(side) {
  const [min, max] = view[side].range.match(/^(-?\d+)\.\.(-?\d+)$/)?.slice(1).map(BigInt) ?? [];
  const size = sizeOf(inputs, axisAt(side));
  const isOutside = min <= max && (size < min || size > max);
  if (isOutside) centre(side, size, max - min + 1n);
  return isOutside;
}

function centre(side, size, width) {
  const low = size >= 0n && size < width ? 0n : size - width / 2n;
  const high = low + width - 1n;
  setRange(side, high > MAX_SIZE ? `${MAX_SIZE - width + 1n}..${MAX_SIZE}` : `${low}..${high}`);
}

const rangeOf = (side) => readRange(view[side].range, axisAt(side).label);

/** It keeps the request in view, or else the middle of the range that was typed. */
function zoom(side, width) {
  const size = sizeOf(inputs, axisAt(side));
  const [low, high] = rangeOf(side).map((end) => end ?? size);
  centre(side, low <= size && size <= high ? size : (low + high + 1n) / 2n, width);
}

function draw(width) {
  drawing.run(async (signal) => {
    const sides = isMapped("columns") ? SIDES.filter(isMapped) : [];
    if (width) for (const side of sides) zoom(side, width);
    const axes = sides.map((side) => axisAt(side).id);
    const ranges = Object.fromEntries(sides.map((side) => [axisAt(side).id, rangeOf(side)]));
    const question = { axes, ranges, inputs, follow: $("follow").checked };
    drawn = { ...(await ask("v1/map", overview.contract, question, signal)), question };
    for (const side of SIDES) {
      const axis = drawn[side];
      $(side).value = view[side].axis = axis ? String(overview.axes.indexOf(drawnAxis(side))) : "";
      setRange(side, axis ? `${axis.min}..${axis.max}` : "");
    }
    enableControls(true);
    if (sides.length === 0 && isTooFine()) draw(128n);
    else show();
  });
}

/** Whether a line through the request has so many stripes that they would blur. */
function isTooFine() {
  const [row, column] = cellOfRequest() ?? [0, 0];
  const stripes = (line) => line.filter((cell, index) => cell === null && line[index + 1] !== null).length;
  const lines = [drawn.cells[row], drawn.cells.map((each) => each[column])];
  return lines.some((line) => line.length > 128 && stripes(line) > 48);
}

function show() {
  const { rows, cells, reasons, follows } = drawn;
  say($("map-error"));
  $("map-body").hidden = false;
  rangeField("rows").hidden = !rows;
  $("plot").classList.toggle("strip", !rows);
  const widths = rows ? [cells.length, cells[0].length] : [cells[0].length];
  for (const each of $("zoom").children) each.ariaPressed = String(widths.every((width) => width == each.value));

  const total = cells.length * cells[0].length;
  const admitted = reasons.reduce((left, reason) => left - reason.cells, total);
  const colours = colourNames(reasons);
  const entry = (colour, ...text) => el("li", el(`span.swatch.${colour}`), el("span", text));
  fill(
    $("legend"),
    entry("valid", `${number(admitted)} of ${number(total)} admitted`),
    reasons.map((reason, index) => colours[index] !== "other" && entry(colours[index], "breaks ", ruleNode(reason))),
    colours.includes("other") && entry("other", "breaks another rule"),
  );
  const places = new Set(follows.map((place) => place.replace(/\.shape\[\d+\]$/, "")));
  const moving = overview.inputs.filter(({ members }) => members.some((name) => places.has(name)));
  const named = moving.map(({ name }) => name).join(", ");
  $("follows").textContent = `Move tied sizes with the axes${named && `, in ${named}`}`;
  $("follow-control").hidden = follows.length === 0 && $("follow").checked;
  showTicks(drawn);
  paint(drawn);
  showMarker();
  point(cursor && nearestCell(drawn, cursor));
}

/** A guard that only says that some setting of the flags will do is long, and the list of guards says it better. */
function ruleNode({ rule, guard }) {
  const isOnSettings = rule.includes(" or ") && overview.restated.some((line) => line.guard === guard);
  return isOnSettings ? "a guard whatever the values are" : el("code", drawn.names[rule]);
}

function cellOfRequest() {
  const offset = (side) => (drawn[side] ? Number(sizeOf(inputs, drawnAxis(side)) - BigInt(drawn[side].min)) : 0);
  const [row, column] = SIDES.map(offset);
  return drawn.cells[row]?.[column] === undefined ? null : [row, column];
}

const drawnAxis = (side) => overview.axes.find(({ label }) => label === drawn.names[drawn[side].axis]);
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
      el("span.hint", "Choose a cell to try it, and to see why it fails. The ring is your shape."),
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
          ruleNode(reason),
          reason.from[0] && el("span.hint", ` (${briefly(reason.from[0].name)})`),
        )
      : el("b.yes", "admitted"),
  );
}

/** A map of this one cell tells its request, with the sizes that follow. */
function choose(cell) {
  const sizes = sizesAt(cell);
  const ranges = Object.fromEntries(sizes.map(([axis, size]) => [axis.id, [size, size]]));
  const question = { ...drawn.question, axes: sizes.map(([axis]) => axis.id), ranges };
  choosing.run(async (signal) => onChoose((await ask("v1/map", overview.contract, question, signal)).inputs));
}

$("cells").onpointermove = $("cells").onpointerdown = (event) => drawn && point(cellUnder(drawn, event));
$("cells").onpointerleave = (event) => drawn && event.pointerType === "mouse" && point(null);
$("cells").onpointercancel = $("cells").onblur = () => drawn && point(null);
$("cells").onclick = (event) => drawn && choose(cursor ?? cellUnder(drawn, event));
$("cells").onkeydown = (event) => {
  if (!drawn || !(event.key in ARROWS || event.key === "Enter" || event.key === " ")) return;
  event.preventDefault();
  const from = cursor ?? cellOfRequest() ?? [0, 0];
  if (!(event.key in ARROWS)) return choose(from);
  point(nearestCell(drawn, from.map((place, index) => place + ARROWS[event.key][index] * (event.shiftKey ? 16 : 1))));
};

for (const [side, other] of [SIDES, SIDES.toReversed()]) {
  $(side).onchange = () => {
    const before = view[side].axis;
    setAxis(side, $(side).value);
    if ($(side).value === $(other).value) {
      // The axes trade places, and a strip stays one.
      setAxis(other, before || $(other).value);
      if (!before) setAxis("rows", "");
    }
    draw();
  };
  rangeField(side).onchange = rangeField(side).onblur = () => {
    if (!isBeingEdited(side)) return;
    Object.assign(view[side], { range: rangeField(side).value, isTyped: true });
    draw();
  };
}
for (const each of $("zoom").children) each.onclick = () => draw(BigInt(each.value));
$("follow").onchange = () => draw();
onSubmit("map-form", () => {});

const repaint = () => drawn && paint(drawn);
new ResizeObserver(repaint).observe($("frame"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

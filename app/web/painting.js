// Draws a map: its cells, ticks and rings. Rows count upwards.

import { $, el, fill } from "./dom.js";

const TINTS = 6;
const SPARSE = 0.03; // below this share, admitted cells are drawn as dots
const DOT = 3; // pixels: large enough to be seen

/** For each reason, the name of its colour in style.css. The commonest get the calmest. */
export function colourNames(reasons) {
  const ranked = reasons.toSorted((a, b) => b.cells - a.cells).slice(0, TINTS);
  return reasons.map((reason) => (ranked.includes(reason) ? `tint${ranked.indexOf(reason)}` : "other"));
}

export function paint({ cells, reasons }) {
  const canvas = $("cells");
  const [rows, columns] = [cells.length, cells[0].length];
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  const bytes = (name) => [
    ...colour(name)
      .match(/\w\w/g)
      .map((pair) => parseInt(pair, 16)),
    255,
  ];
  const [valid, ...refused] = new Uint32Array(new Uint8Array(["valid", ...colourNames(reasons)].flatMap(bytes)).buffer);

  const image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer);
  cells.forEach((row, y) =>
    row.forEach((cell, x) => (pixels[(rows - 1 - y) * columns + x] = cell === null ? valid : refused[cell])),
  );
  const exact = new OffscreenCanvas(columns, rows);
  exact.getContext("2d").putImageData(image, 0, 0);

  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const [width, height] = [canvas.width / columns, canvas.height / rows];
  const context = canvas.getContext("2d");
  context.imageSmoothingEnabled = Math.min(width, height) < 2; // or thin stripes would vanish
  context.imageSmoothingQuality = "high";
  context.drawImage(exact, 0, 0, canvas.width, canvas.height);

  const least = DOT * devicePixelRatio;
  if (!isSparse({ cells, reasons }) || Math.min(width, height) >= least) return;
  const [dotWidth, dotHeight] = [Math.max(width, least), Math.max(height, least)];
  context.fillStyle = colour("valid");
  cells.forEach((row, y) => {
    for (let x = row.indexOf(null); x >= 0; x = row.indexOf(null, x + 1)) {
      const [left, top] = [(x + 0.5) * width - dotWidth / 2, (rows - y - 0.5) * height - dotHeight / 2];
      context.fillRect(Math.round(left), Math.round(top), Math.ceil(dotWidth), Math.ceil(dotHeight));
    }
  });
}

const isSparse = ({ cells, reasons }) =>
  reasons.reduce((sum, reason) => sum + reason.cells, 0) >= (1 - SPARSE) * cells.length * cells[0].length;

/** The cell at a pointer. An admitted one that is drawn there, or within a finger's reach, comes first. */
export function cellUnder(drawn, { clientX, clientY, pointerType }) {
  const { left, bottom, width, height } = $("cells").getBoundingClientRect();
  const counts = [drawn.cells.length, drawn.cells[0].length];
  const sides = [height / counts[0], width / counts[1]];
  const place = [(bottom - clientY) / sides[0], (clientX - left) / sides[1]];
  const slack = pointerType === "touch" ? 8 : isSparse(drawn) ? 1.5 : 0.5;
  const [rows, columns] = place.map((at, axis) => {
    const reach = (Math.max(sides[axis], isSparse(drawn) ? DOT : 0) / 2 + slack) / sides[axis];
    const [first, last] = [Math.ceil(at - 0.5 - reach), Math.floor(at - 0.5 + reach)];
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
  const distance = (cell) => Math.hypot(...cell.map((at, axis) => (at + 0.5 - place[axis]) * sides[axis]));
  const near = rows.flatMap((row) => columns.map((column) => [row, column]));
  const admitted = near.filter(([row, column]) => drawn.cells[row]?.[column] === null);
  return admitted.sort((a, b) => distance(a) - distance(b))[0] ?? nearestCell(drawn, place);
}

export function nearestCell({ cells }, [row, column]) {
  const within = (place, count) => Math.min(Math.max(Math.floor(place), 0), count - 1);
  return [within(row, cells.length), within(column, cells[0].length)];
}

const percent = (place, count) => `${(100 * (place + 0.5)) / count}%`;

export function showTicks({ rows, columns }) {
  for (const [id, axis, edge] of [
    ["row-ticks", rows, "bottom"],
    ["column-ticks", columns, "left"],
  ]) {
    fill($(id));
    if (!axis) continue;
    const [min, max] = [BigInt(axis.min), BigInt(axis.max)];
    const count = Number(max - min) + 1;
    // Long sizes are told apart by their last digits.
    const text = (size) => (String(size).length > 5 ? `…${String(size).slice(-4)}` : String(size));
    const step = 2n ** BigInt(Math.max(Math.ceil(Math.log2(count / 8)), 0));
    for (let size = min + (((-min % step) + step) % step); size <= max; size += step) {
      const tick = $(id).appendChild(el("span", text(size)));
      tick.style[edge] = percent(Number(size - min), count);
    }
  }
}

export function placeRing(ring, { cells }, cell) {
  ring.hidden = !cell;
  if (cell)
    Object.assign(ring.style, { bottom: percent(cell[0], cells.length), left: percent(cell[1], cells[0].length) });
}

// Shapes, values and ranges as text. The command line's SIZES/STRIDES+OFFSET:DTYPE@VALUES is read too.

import { el } from "./dom.js";

const MAX_FILLED = 1 << 20;

const sizesText = (sizes) => sizes.map((size) => size ?? "?").join(" × ") || "scalar";

/** Without its values. An input that is left out is the empty text. */
export function entryText(entry) {
  if (entry === undefined) return "";
  if (entry === null) return "unknown rank";
  if (Array.isArray(entry)) return sizesText(entry);
  if (typeof entry !== "object") return String(entry);
  const { shape, strides, storage_offset: offset } = entry;
  return sizesText(shape) + (strides ? `, strides ${sizesText(strides)}` : "") + (offset ? `, offset ${offset}` : "");
}

export const entryOf = (request, name) => (Object.hasOwn(request, name) ? request[name] : undefined);

/** A request's tensors, each row with a `label`, its `members` and their `text`. Layers of one shape share a row. */
export function rowsOf(request, families) {
  return families.flatMap(({ name, members }) => {
    const textOf = (member) => entryText(entryOf(request, member));
    const row = (label, some) => ({ label, members: some, text: textOf(some[0]) });
    const [most, ...rest] = [...Map.groupBy(members, textOf).values()].sort((a, b) => b.length - a.length);
    if (rest.length === 0) return [row(name, members)];
    const apart = (most.length > 1 ? rest.flat() : members).map((member) => row(member, [member]));
    return most.length > 1 ? [...apart, row(`the other ${name}`, most)] : apart;
  });
}

/** The whole request, since a part of one may be admitted where the whole is not. */
export function requestNode(request, families) {
  const isVector = (name) => request[name].length === 1; // its one size could be taken for a value
  const parts = rowsOf(request, families)
    .filter((row) => row.text)
    .map(({ label, members, text }) => `${label} = ${isVector(members[0]) ? `[${text}]` : text}`);
  const shown = parts.length > 9 ? [...parts.slice(0, 8), `and ${parts.length - 8} more`] : parts;
  return el(
    "code.request",
    shown.map((part, index) => [el("span", part, index < shown.length - 1 && ","), " "]),
  );
}

export const withoutLayouts = (request) =>
  Object.fromEntries(Object.entries(request).map(([name, entry]) => [name, entry.shape ?? entry]));

function readSizes(text) {
  const bare = text
    .trim()
    .toLowerCase()
    .replace(/^(?:torch\.size)?[[(]+|,?\s*[\])]+$/g, "")
    .trim();
  if (bare === "scalar" || (bare === "" && text.trim())) return [];
  const sizes = bare.split(/\s*[x×,]\s*|\s+/);
  return sizes.every((size) => /^-?\d{1,100}$/.test(size)) ? sizes.map(BigInt) : null;
}

/** Null if it cannot be read. */
export function readEntry(text, isInteger) {
  const parts = text
    .replace(/,?\s*strides/i, "/")
    .replace(/,?\s*offset/i, "+")
    .match(/^([^/+:@]*)(?:\/([^/+:@]*))?(?:\+\s*(\d+)\s*)?(?::([^@]*))?(?:@(.*))?$/);
  if (!parts) return null;
  const [, shape, strides, offset, dtype, values] = parts;
  if (isInteger) return shape === text && readSizes(shape)?.length === 1 ? readSizes(shape)[0] : null;
  const entry = { shape: readSizes(shape) };
  if (strides !== undefined) entry.strides = readSizes(strides);
  if (offset !== undefined) entry.storage_offset = BigInt(offset);
  if (dtype !== undefined) entry.dtype = dtype.trim();
  if (values !== undefined && entry.shape) entry.data = readValues(values, entry.shape);
  return Object.values(entry).includes(null) ? null : entry;
}

/** Flat or in brackets. One value fills the tensor. Null if they cannot be read. */
export function readValues(text, shape) {
  const values = readSizes(text.replace(/true/gi, "1").replace(/false/gi, "0").replace(/[[\]]/g, ""));
  const count = Number(shape.reduce((product, size) => product * size, 1n));
  return values?.length === 1 && count >= 0 && count <= MAX_FILLED ? Array(count).fill(values[0]) : values;
}

/** Its two ends, of which one that is left out is null. */
export function readRange(text, label) {
  const ends = text.match(/^\s*(-?\d+)?\s*(?:(\.{2,3}|[-–:,]|to|\s(?=\d))\s*(-?\d+)?\s*)?$/);
  if (!ends) throw new Error(`Write the range of ${label} as 1..512.`);
  const [low, high] = [ends[1], ends[2] ? ends[3] : ends[1]];
  return [low, high].map((end) => (end === undefined ? null : BigInt(end)));
}

/** The size that a request gives one of the overview's axes. */
export function sizeOf(request, { input, axis }) {
  const entry = entryOf(request, input) ?? 0;
  return BigInt(axis === null ? entry : ((entry.shape ?? entry)[axis] ?? 0));
}

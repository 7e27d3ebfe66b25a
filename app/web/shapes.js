// Shapes as text. The command line's SIZES/STRIDES+OFFSET:DTYPE is read too.

const sizesText = (sizes) => sizes.map((size) => size ?? "?").join(" × ") || "scalar";

export function entryText(entry) {
  if (entry === null) return "unknown rank";
  if (Array.isArray(entry)) return sizesText(entry);
  if (typeof entry !== "object") return String(entry);
  const { shape, strides, storage_offset: offset } = entry;
  return sizesText(shape) + (strides ? `, strides ${sizesText(strides)}` : "") + (offset ? `, offset ${offset}` : "");
}

/** The inputs in which a request differs from another, or else all of them. */
export function changesText(request, other) {
  const all = Object.entries(request);
  const changed = all.filter(([name, entry]) => entryText(entry) !== entryText(other[name] ?? null));
  const shown = (changed.length ? changed : all).map(([name, entry]) => `${name} = ${entryText(entry)}`);
  return shown.slice(0, 4).join(", ") + (shown.length > 4 ? ", …" : "");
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
    .match(/^([^/+:]*)(?:\/([^/+:]*))?(?:\+\s*(\d+)\s*)?(?::(.*))?$/);
  if (!parts) return null;
  const [, shape, strides, offset, dtype] = parts;
  if (isInteger) return shape === text && readSizes(shape)?.length === 1 ? readSizes(shape)[0] : null;
  const entry = { shape: readSizes(shape) };
  if (strides !== undefined) entry.strides = readSizes(strides);
  if (offset !== undefined) entry.storage_offset = BigInt(offset);
  if (dtype !== undefined) entry.dtype = dtype.trim();
  return Object.values(entry).includes(null) ? null : entry;
}

/** The size that a request gives one of the overview's axes. */
export function sizeOf(request, { input, axis }) {
  const entry = request[input];
  return BigInt(axis === null ? entry : ((entry.shape ?? entry)[axis] ?? 0));
}

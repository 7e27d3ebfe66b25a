// The form that tries shapes and values. Sizes that are tied to a changed one move with it.

import { Latest, ask } from "./api.js";
import { $, el, fill, inPageWords, inPlace, keepingFocus, onSubmit } from "./dom.js";
import { moveMap, yieldToForm } from "./map.js";
import { entryOf, entryText, readEntry, readValues, rowsOf, withoutLayouts } from "./shapes.js";
import { verdictNode } from "./verdict.js";
import { note, work } from "./work.js";

const TYPING_PAUSE = 300;

let overview = null;
let rows = []; // each has a `label`, its `members`, a `field`, and one for `values` if a guard reads them
let before = null; // the last request whose shapes could be read, for its ties
let admitted = Promise.withResolvers();
let timer = 0;

const checking = new Latest($("verdict"), (error) => {
  fill($("verdict"), el("p.problem", inPageWords(error.message)));
  admitted.resolve(null);
  moveMap(null, true);
});

/** The form's request, if it is admitted. It waits for the verdict. */
export const admittedRequest = () => admitted.promise;

function dropVerdict() {
  clearTimeout(timer);
  checking.cancel();
  const earlier = admitted;
  admitted = Promise.withResolvers();
  earlier.resolve(admitted.promise);
}

export function resetForm(shown) {
  [overview, rows, before] = [shown, [], shown.example];
  const { form = [], eachLayer = false } = work();
  const names = (some) => JSON.stringify(some.flatMap((row) => row.members).sort());
  $("each-layer").checked = eachLayer;
  $("each-layer-control").hidden = overview.inputs.every(({ members }) => members.length === 1);
  $("ties-control").hidden = overview.inputs.flatMap(({ members }) => members).length < 2;
  keepingFocus($("fields"), () => showRows(names(form) === names(overview.inputs) ? form : rowsIn(overview.example)));
  fill($("verdict"));
  check({ follows: false });
}

function rowsIn(request) {
  const layers = overview.inputs.flatMap(({ members }) => members.map((name) => ({ name, members: [name] })));
  return rowsOf(request, $("each-layer").checked ? layers : overview.inputs);
}

/** Fields that stay keep their focus and their values. */
function showRows(wanted) {
  const old = new Map(rows.map((row) => [row.label, row]));
  const isSame = wanted.length === rows.length && wanted.every(({ label }, index) => label === rows[index].label);
  rows = wanted.map((row) => Object.assign(old.get(row.label) ?? newRow(row), { members: row.members }));
  rows.forEach((row, index) => (row.field.value = wanted[index].text));
  if (isSame) return;
  const focused = document.activeElement;
  fill(
    $("fields"),
    rows.map(({ label, field, values }) => el("div", el("label", el("b", label), field), values)),
  );
  if ($("fields").contains(focused)) focused.focus();
}

function newRow({ label, members, valuesText = "" }) {
  const input = (more) => el("input", { spellcheck: false, autocomplete: "off", autocapitalize: "off", ...more });
  const isOptional = overview.optional.includes(members[0]);
  const values = { value: valuesText, placeholder: "values", ariaLabel: `Values of ${label}`, className: "values" };
  return {
    label,
    field: input({ placeholder: isOptional ? "left out" : "" }),
    values: overview.value_inputs.includes(members[0]) && input(values),
  };
}

function noteRows() {
  const typed = ({ field, values, ...row }) => ({ ...row, text: field.value, valuesText: values.value });
  note({ form: rows.map(typed), eachLayer: $("each-layer").checked });
}

export function tryRequest(request, { isFromMap = false, reveals = false } = {}) {
  if (!isFromMap) yieldToForm();
  showRows(rowsIn(request));
  noteRows();
  if (reveals) $("trying").scrollIntoView({ block: "nearest" });
  check({ isFromMap, follows: false });
}

/** Whether the text was a shape, or shapes as in `x=1x3x8x8 y=4`. They go into the form. */
export function tryPasted(text) {
  if (text.length > 10_000 || rows.length === 0) return false;
  const [bare, ...parts] = text.trim().split(/(?:^|[,\s]+)([^\s=,]+)\s*=(?!=)\s*/);
  const rank = readEntry(bare)?.shape.length;
  const hasRank = (row) => withoutLayouts(overview.example)[row.members[0]]?.length === rank;
  const pairs = bare ? [[rows.find(hasRank) ?? rows[0], bare]] : [];
  for (let index = 0; index < parts.length; index += 2)
    pairs.push([rows.find((row) => row.members.includes(parts[index])), parts[index + 1]]);
  if (!pairs.every(([row, shape]) => row && readEntry(shape))) return false;
  for (const [row, shape] of pairs) row.field.value = shape;
  pairs[0][0].field.focus();
  yieldToForm();
  noteRows();
  check();
  return true;
}

/** Undefined for an optional input that is left out. */
function readRow({ label, members: [name], field, values }) {
  const isLeftOut = !field.value.trim() && overview.optional.includes(name);
  const entry = isLeftOut ? undefined : readEntry(field.value, overview.integers.includes(name));
  const data = entry && values && values.value.trim() ? readValues(values.value, entry.shape) : undefined;
  field.ariaInvalid = String(entry === null);
  if (values) values.ariaInvalid = String(data === null);
  const example = entryText(entryOf(overview.example, name)) || "1 × 8";
  if (entry === null) throw new Error(`Write ${label} in whole numbers, such as ${example}.`);
  if (data === null) throw new Error(`Write the values of ${label} as 3, 1, 4. A single one fills the tensor.`);
  return data ? { ...entry, data } : entry;
}

function readForm() {
  const entries = rows.flatMap((row) => {
    const entry = readRow(row);
    return entry === undefined ? [] : row.members.map((name) => [name, entry]);
  });
  return Object.fromEntries(entries);
}

function check({ isFromMap = false, follows = $("ties").checked } = {}) {
  dropVerdict();
  checking.run(async (signal) => {
    const inputs = readForm();
    const question = { inputs, before: follows ? before : null };
    const { verdict, moved, is_readable: isReadable } = await ask("page/check", overview.contract, question, signal);
    if (moved) {
      for (const row of rows.filter(({ members }) => Object.hasOwn(moved, members[0])))
        row.field.value = entryText(moved[row.members[0]]);
      before = withoutLayouts(readForm());
      noteRows();
      return check({ follows: false });
    }
    if (isReadable) before = withoutLayouts(inputs);
    admitted.resolve(verdict.admitted ? inputs : null);
    const use = (request) => {
      $("verdict").focus({ preventScroll: true }); // the button is about to go
      tryRequest(request);
    };
    inPlace(isFromMap && $("map"), () => fill($("verdict"), verdictNode(verdict, overview, use)));
    moveMap(isReadable ? inputs : null, !isFromMap);
  });
}

onSubmit("try-form", () => {
  yieldToForm();
  check();
});
$("fields").oninput = () => {
  dropVerdict();
  yieldToForm();
  noteRows();
  $("verdict").ariaBusy = "true";
  timer = setTimeout(check, TYPING_PAUSE);
};
$("each-layer").onchange = () => {
  try {
    showRows(rowsIn(readForm()));
  } catch {
    showRows(rowsIn(before));
  }
  noteRows();
  check();
};

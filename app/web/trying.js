// The form that tries shapes, and its verdict.

import { Latest, ask } from "./api.js";
import { $, button, el, fill, firstOf, onSubmit } from "./dom.js";
import { moveMap } from "./map.js";
import { changesText, entryText, readEntry, withoutLayouts } from "./shapes.js";

const NO_NEAREST = { none: "No valid shape exists.", unknown: "The search for a valid shape gave up." };
const TYPING_PAUSE = 300;

let overview = null;
let fields = new Map();
let timer = 0;

const complain = (message) => fill($("verdict"), el("p.problem", message));
const checking = new Latest($("verdict"), (error) => complain(error.message));

/** With `keepsShapes`, what was typed stays, unless it was the old example. */
export function resetForm(shown, keepsShapes) {
  const isEdited = ([name, field]) => field.value !== entryText(overview.example[name]);
  const kept = keepsShapes && [...fields].some(isEdited) ? fields : new Map();
  overview = shown;
  const names = [...overview.inputs.map((input) => input.name), ...overview.integers];
  const field = (name) =>
    el("input", {
      value: kept.get(name)?.value ?? entryText(overview.example[name]),
      spellcheck: false,
      autocomplete: "off",
    });
  fields = new Map(names.map((name) => [name, field(name)]));
  fill(
    $("fields"),
    [...fields].map(([name, input]) => el("label", el("b", name), input)),
  );
  fill($("verdict"));
  check();
}

export function tryRequest(request, { isFromMap = false, reveals = false } = {}) {
  for (const [name, entry] of Object.entries(request)) {
    if (fields.has(name)) fields.get(name).value = entryText(entry);
  }
  if (reveals) $("trying").scrollIntoView({ block: "nearest" });
  check(isFromMap);
}

function check(isFromMap = false) {
  clearTimeout(timer);
  const entries = [...fields].map(([name, field]) => {
    const entry = readEntry(field.value, overview.integers.includes(name));
    field.ariaInvalid = String(entry === null);
    return [name, entry];
  });
  const [unread] = entries.find(([, entry]) => entry === null) ?? [];
  if (unread !== undefined) {
    checking.cancel();
    return complain(`Write ${unread} in whole numbers, such as ${entryText(overview.example[unread])}.`);
  }
  const inputs = Object.fromEntries(entries);
  checking.run(async (signal) => showVerdict(await verdictOn(inputs, signal), inputs));
  moveMap(inputs, !isFromMap);
}

/** The nearest request keeps the old strides. Whoever typed none gets shapes alone, if those are valid. */
async function verdictOn(inputs, signal) {
  const checked = (request) => ask("check", overview.contract, { inputs: request }, signal);
  const hasStrides = (request) => Object.values(request).some((entry) => entry.strides);
  const verdict = await checked(inputs);
  if (!verdict.nearest || !hasStrides(verdict.nearest) || hasStrides(inputs)) return verdict;
  const nearest = withoutLayouts(verdict.nearest);
  return (await checked(nearest)).admitted ? { ...verdict, nearest } : verdict;
}

function showVerdict(verdict, inputs) {
  const { admitted, certain, doubts, nearest, violations } = verdict;
  const doubt = admitted ? "the model may still fail on it" : "the model may still run on it";
  const output = ([name, shape]) =>
    el("p.pair", el("b", name), el("code", `${entryText(shape)} ${verdict.output_dtypes[name] ?? ""}`));
  const useNearest = () => {
    [...fields.values()][0].focus({ preventScroll: true }); // the button is about to go
    tryRequest(nearest);
  };
  fill(
    $("verdict"),
    el(
      admitted ? "div.admitted" : "div.refused",
      el("p", el("strong", admitted ? "✓ Admitted" : "✕ Refused"), !certain && el("span.hint", ` but ${doubt}`)),
      doubts.map((text) => el("p.hint", `${text[0].toUpperCase()}${text.slice(1)}.`)),
      firstOf(Object.entries(verdict.outputs), 4, "output", output),
      firstOf(violations, 3, "reason", (violation) => el("p", violation.message)),
      nearest &&
        violations.some((violation) => violation.kind === "rule") &&
        el(
          "p.row.spread",
          el("code", changesText(nearest, inputs)),
          button("Use nearest valid", useNearest, ".primary"),
        ),
      NO_NEAREST[verdict.nearest_status] && el("p.hint", NO_NEAREST[verdict.nearest_status]),
    ),
  );
}

onSubmit("try-form", check);
$("try-form").oninput = () => {
  clearTimeout(timer);
  $("verdict").ariaBusy = "true";
  timer = setTimeout(check, TYPING_PAUSE);
};

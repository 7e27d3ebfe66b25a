// Downloads: the contract, and its exports with their ranges.

import { ask } from "./api.js";
import { $, button, counted, el, fill, firstOf, inPageWords, keepingFocus } from "./dom.js";
import { readRange } from "./shapes.js";
import { admittedRequest } from "./trying.js";
import { bind } from "./work.js";

const TARGETS = {
  python: "Python",
  c: "C header",
  smtlib: "SMT-LIB",
  torch: "torch.export",
  triton: "Triton",
  trtexec: "trtexec",
};
const WITH_RANGES = ["torch", "triton", "trtexec"];

function download(filename, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function showExports({ contract, axes, inputs, integers, names }, nameOf) {
  const fields = new Map(axes.map((axis) => [axis, rangeField(axis)]));
  const labels = [...fields].map(([axis, field]) => el("label", el("b", axis.label), field));
  keepingFocus($("ranges"), () => fill($("ranges"), labels));
  $("ranges-control").hidden = fields.size === 0;
  $("ranges-control").open ||= [...fields.values()].some((field) => field.value);

  async function question(to) {
    const typed = WITH_RANGES.includes(to) ? [...fields].filter(([, field]) => field.value.trim()) : [];
    const ranges = Object.fromEntries(typed.map(([axis, field]) => [axis.id, readRange(field.value, axis.label)]));
    const opt = to === "trtexec" && (await admittedRequest());
    return { to, ranges, ...(opt && { opt }) };
  }

  const statuses = new Map();
  fill($("export-status"));
  async function emit(to) {
    const status = el("div", { ariaBusy: "true" }, el("p.hint", `Exporting for ${TARGETS[to]}…`));
    statuses.get(to)?.remove();
    statuses.set(to, status);
    $("export-status").prepend(status);
    try {
      const exported = await ask("v1/emit", contract, await question(to));
      const noFlags = to === "trtexec" && exported.text.match(/^# (?:No flags: )?(.*)/);
      if (noFlags) throw new Error(noFlags[1]);
      download(exported.filename, exported.text);
      fill(status, reportOn(exported, names));
    } catch (error) {
      fill(status, el("p.problem", el("b", `No file for ${TARGETS[to]}: `), inPageWords(error.message)));
    }
    status.ariaBusy = "false";
  }
  const hasTensors = inputs.length > integers.length;
  const offered = Object.entries(TARGETS).filter(([to]) => hasTensors || !WITH_RANGES.includes(to));
  fill(
    $("exports"),
    button("Contract", () => download(`${nameOf()}.contract.json`, contract)),
    offered.map(([to, label]) => button(label, () => emit(to))),
  );
}

function rangeField({ label }) {
  const field = el("input", { placeholder: "least..most", spellcheck: false, autocomplete: "off" });
  bind(field, `range ${label}`);
  return field;
}

/** With the author's names for axes, unless it must tell two equal ones apart. */
function renamed(text, names) {
  const place = /[\w./:-]+\.shape\[\d+\]/g;
  const places = new Set(text.match(place));
  const nameOf = (found) => names[found] ?? found;
  return new Set([...places].map(nameOf)).size < places.size ? text : text.replace(place, nameOf);
}

function reportOn({ filename, ...report }, names) {
  const [lost, notes] = [report.lost, report.notes].map((texts) => [...new Set(texts.map((t) => renamed(t, names)))]);
  const warning = `${filename} cannot state ${counted(lost.length, "rule")}, and may admit shapes that break them:`;
  return [
    lost.length ? el("p.warning", warning) : el("p.hint", `${filename} states every rule.`),
    firstOf(lost, 4, "rule", (rule) => el("p", el("code", rule))),
    firstOf(notes, 2, "note", (text) => el("p.hint", inPageWords(text))),
  ];
}

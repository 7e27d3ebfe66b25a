// Downloads, and saving to the registry.

import { Latest, ask, send } from "./api.js";
import { $, button, counted, el, fill, firstOf, onSubmit } from "./dom.js";
import { address, listLibrary } from "./source.js";

const TARGETS = {
  python: "Python",
  c: "C header",
  smtlib: "SMT-LIB",
  torch: "torch.export",
  triton: "Triton",
  trtexec: "trtexec",
};

const reportingTo = (id) => new Latest($(id), (error) => fill($(id), el("p.problem", error.message)));
const exporting = reportingTo("export-status");
const saving = reportingTo("save-status");

function download(filename, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function showSharing({ contract }, sourceName) {
  const isStored = location.hash.startsWith("#contract=");
  const stem = isStored ? sourceName : sourceName.replace(/\.\w+$/, "");
  const name =
    stem
      .replace(/[^\w.-]+/g, "_")
      .replace(/^[.-]+|\.+$/g, "")
      .slice(0, 128) || "model";
  exporting.cancel();
  fill($("export-status"));
  fill($("save-status"));
  $("save-name").value = name;

  const emit = (to) =>
    exporting.run(async (signal) => {
      fill($("export-status"), el("p.hint", "Exporting…"));
      const { filename, text, lost, notes } = await ask("emit", contract, { to }, signal);
      download(filename, text);
      fill(
        $("export-status"),
        lost.length
          ? el(
              "p.warning",
              `${filename} cannot state ${counted(lost.length, "rule")}, and may admit shapes that break them:`,
            )
          : el("p.hint", `${filename} states every rule.`),
        firstOf(lost, 4, "rule", (rule) => el("p", el("code", rule))),
        firstOf(notes, 2, "note", (note) => el("p.hint", note)),
      );
    });
  fill(
    $("exports"),
    button("Contract", () => download(`${name}.contract.json`, contract)),
    Object.entries(TARGETS).map(([to, label]) => button(label, () => emit(to))),
  );

  onSubmit("save-form", () =>
    saving.run(async () => {
      fill($("save-status"), el("p.hint", "Saving…"));
      const path = `v1/contracts/${$("save-name").value}?refuse_narrowing=${$("refuse-narrowing").checked}`;
      const response = await send(path, { method: "PUT", body: contract });
      const { name: saved, version } = await response.json();
      const link = el("a", { href: address("contract", saved) }, saved);
      fill(
        $("save-status"),
        el("p", response.status === 201 ? "Saved " : "Nothing changed: this is ", link, `, version ${version}.`),
      );
      listLibrary();
    }),
  );
}

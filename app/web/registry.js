// Saving to the registry, and the versions of a stored contract.

import { Latest, send } from "./api.js";
import { $, el, fill, onSubmit } from "./dom.js";
import { address, go, listLibrary, listed } from "./library.js";
import { bind } from "./work.js";

const NAME = /^\w([\w.-]{0,126}[\w-])?$/;
const NAME_RULE = "a name has up to 128 letters, digits, hyphens, underscores and dots, with no dot at either end";

const saving = new Latest($("save-status"), (error) =>
  fill($("save-status"), el("p.problem", el("b", "Not saved: "), error.message)),
);
const listing = new Latest($("version"), () => {}); // the version that is shown is named all the same

export function showVersions({ name, version }) {
  listing.cancel();
  $("version").hidden = true;
  $("version").onchange = () => go(address({ contract: name, version: $("version").value }));
  if (!version) return;
  listing.run(async (signal) => {
    const versions = (await listed(`v1/contracts/${name}/versions`, "versions")).reverse();
    signal.throwIfAborted();
    const text = (each, index) => `version ${each.version}, ${index ? each.created.slice(0, 10) : "the latest"}`;
    const options = versions.map((each, index) => new Option(text(each, index), each.version));
    fill($("version"), options).value = version;
    $("version").hidden = versions.length < 2;
  });
}

function usualName({ kind, name }) {
  const stem = kind === "contract" ? name : name.replace(/(\.contract)?\.\w+$/, "");
  const plain = stem.replace(/[^\w.-]+/g, "_").slice(0, 128);
  return plain.replace(/^[.-]+|\.+$/g, "") || "model";
}

/** Gives a function for the name that the contract goes by. */
export function showSaving({ contract }, source, isSameSource) {
  fill($("save-status"));
  bind($("save-name"), "name", usualName(source));
  if (!isSameSource) $("refuse-narrowing").checked = true;
  const typed = () => $("save-name").value.trim();

  onSubmit("save-form", () =>
    saving.run(async (signal) => {
      if (!NAME.test(typed())) throw new Error(`${NAME_RULE}, and starts with no hyphen.`);
      fill($("save-status"), el("p.hint", "Saving…"));
      const refusesNarrowing = $("refuse-narrowing").checked;
      const path = `v1/contracts/${typed()}?refuse_narrowing=${refusesNarrowing}`;
      const response = await send(path, { method: "PUT", body: contract });
      const { name, version } = await response.json();
      listLibrary();
      signal.throwIfAborted(); // a later save has the say
      const link = el("a", { href: address({ contract: name, version }) }, `${name}, version ${version}`);
      fill($("save-status"), el("p", response.status === 201 ? "Saved " : "Nothing changed: this is ", link, "."));
      if (!refusesNarrowing) $("refuse-narrowing").checked = true; // it was lifted for this version alone
    }),
  );
  return () => (NAME.test(typed()) ? typed() : usualName(source));
}

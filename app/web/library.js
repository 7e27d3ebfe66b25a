// Sources by their address: the examples, the registry, the user's texts and the files that were opened.

import { Latest, json, send } from "./api.js";
import { $, el, fill } from "./dom.js";
import { keep, kept, workOn } from "./work.js";

const files = new Map();
const listing = new Latest($("library"), reportError);
let served = []; // the menu's groups of examples and stored contracts
let open;

export const address = (parts) => `#${new URLSearchParams(parts)}`;
const titles = () => kept("texts") ?? [];

function lost(message) {
  throw new Error(message);
}

async function fetched(path, signal) {
  const response = await send(path, { signal });
  return { bytes: await response.blob(), version: response.headers.get("Shapegate-Version") };
}

/** For each kind of address, the source's `bytes`, and the `version` of a stored contract. */
const LOADERS = {
  example: (name, signal) => fetched(`v1/examples/${encodeURIComponent(name)}`, signal),
  contract: (name, signal, version) =>
    fetched(`v1/contracts/${encodeURIComponent(name)}${version ? `?${new URLSearchParams({ version })}` : ""}`, signal),
  text: (number) => ({ bytes: new Blob([kept(`text ${number}`) ?? lost("This tab does not have that text.")]) }),
  file: (name) => ({ bytes: files.get(name) ?? lost(`Open ${name} again: a page cannot keep a file.`) }),
};

/** Whether the address names a source. */
export function openAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const kind = Object.keys(LOADERS).find((kind) => parts.has(kind));
  if (!kind) return false;
  const name = parts.get(kind);
  workOn(location.hash);
  showMenu();
  open({
    kind,
    name: kind === "text" ? "pasted text" : name,
    load: (signal) => LOADERS[kind](name, signal, parts.get("version")),
  });
  return true;
}

export function go(place) {
  if (place !== location.hash) history.pushState(null, "", place);
  openAddress();
}

/** Each text gets an address of its own, so that Back and the menu lead to the earlier ones. */
export function openText(text, work) {
  const [firstLine = "empty"] = text.match(/[^\s{[].{0,30}/) ?? [];
  keep("texts", [...titles(), firstLine]);
  const place = address({ text: titles().length });
  keep(`text ${titles().length}`, text);
  keep(place, work);
  go(place);
}

/** What was typed for another file of this name does not carry over. */
export function openFile(file) {
  const place = address({ file: file.name });
  files.set(file.name, file);
  if (kept(place)?.size !== file.size) keep(place, { size: file.size });
  go(place);
}

/** `opener` gets a source's `kind` and `name`, and the function to `load` it. */
export function watchAddress(opener) {
  open = opener;
  addEventListener("hashchange", openAddress);
  $("library").onchange = () => go($("library").value);
  if (openAddress()) return;
  history.replaceState(null, "", address({ example: "resnet18.smt2" }));
  openAddress();
}

function group(label, kind, names, textOf = (name) => name) {
  const options = names.map((name) => new Option(textOf(name), address({ [kind]: name })));
  return names.length > 0 && el("optgroup", { label }, options);
}

function showMenu() {
  const numbers = titles().map((_, index) => index + 1);
  const menu = fill(
    $("library"),
    el("option", { value: "", disabled: true }, "Examples and contracts"),
    group("Your texts", "text", numbers.slice(-20).reverse(), (number) => `${number}: ${titles()[number - 1]}`),
    group("Your files", "file", [...files.keys()]),
    served,
  );
  menu.value = location.hash.replace(/&.*/, "");
  if (menu.selectedIndex < 0) menu.selectedIndex = 0;
}

/** Every entry of one of the registry's lists. */
export async function listed(path, key) {
  const entries = [];
  for (let after = ""; after !== null; ) {
    const page = await json(`${path}?limit=1000${after && `&after=${after}`}`);
    entries.push(...page[key]);
    after = page.next;
  }
  return entries;
}

export function listLibrary() {
  listing.run(async (signal) => {
    const groups = [];
    try {
      groups.push(group("Examples", "example", (await json("v1/examples")).examples));
      const names = (await listed("v1/contracts", "contracts")).map((contract) => contract.name);
      groups.push(group("Stored contracts", "contract", names));
    } catch {
      groups.push(el("option", { disabled: true }, "The registry could not be listed"));
    }
    signal.throwIfAborted();
    served = groups;
    showMenu();
  });
}

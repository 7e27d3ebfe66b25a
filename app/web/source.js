// Where a source comes from: the examples, the registry, the editor or a file. And where in it a fault lies.

import { json, send } from "./api.js";
import { $, button, el, fill, onSubmit, say } from "./dom.js";

const MAX_QUOTED = 16 << 20;
const MAX_EDITABLE = 300_000; // a text area with megabytes in it freezes the browser
let lines = null; // of the source that was last read, unless it is binary
let editable = ""; // its text, if the editor has it

/** `open` gets a name, a function that gives the bytes, and the address of an example or a stored contract. */
export function watchSources(open) {
  const openFile = (file) => file && open(file.name, () => file);
  const openAddress = () => {
    const [[kind, name] = []] = new URLSearchParams(location.hash.slice(1));
    const folder = ["example", "contract"].includes(kind) && `${kind}s`;
    if (!folder) return false;
    showEditor(false);
    const fetched = async (signal) => (await send(`v1/${folder}/${encodeURIComponent(name)}`, { signal })).blob();
    open(name, fetched, address(kind, name));
    return true;
  };
  addEventListener("hashchange", openAddress);
  $("library").onchange = () => (location.hash = $("library").value);
  $("browse").onclick = () => $("file").click();
  $("file").onchange = () => {
    openFile($("file").files[0]);
    $("file").value = "";
  };
  $("paste").onclick = () => {
    showEditor($("editor").hidden);
    $("text").select();
    $("text").focus();
  };
  $("text").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("editor").requestSubmit();
  };
  addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text");
    const isTooLong = event.target === $("text") && text.length > MAX_EDITABLE;
    if (!text || (event.target.closest?.("input, textarea") && !isTooLong)) return;
    event.preventDefault();
    open("pasted text", () => new Blob([text]));
  });

  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    openFile(event.dataTransfer.files[0]);
  });

  if (!openAddress()) location.replace(address("example", "resnet18.smt2"));
}

/** Submitting the editor reads its text, or with new options a source that it cannot show. */
export function watchEditor(open, reopen) {
  onSubmit("editor", () => {
    const text = $("text").value;
    if (text === editable) reopen();
    else open("pasted text", () => new Blob([text]), null, true);
  });
}

export const address = (kind, name) => `#${new URLSearchParams({ [kind]: name })}`;

export function showAddress(place) {
  history.replaceState(null, "", place ?? location.pathname);
  $("library").value = place ?? "";
  if ($("library").selectedIndex < 0) $("library").selectedIndex = 0;
}

export async function listLibrary() {
  const group = (label, kind, names) =>
    names.length > 0 &&
    el(
      "optgroup",
      { label },
      names.map((name) => new Option(name, address(kind, name))),
    );
  const show = (...groups) => {
    fill($("library"), el("option", { value: "", disabled: true }, "Examples and contracts"), groups);
    $("library").value = location.hash;
    if ($("library").selectedIndex < 0) $("library").selectedIndex = 0;
  };
  const stored = [];
  let examples = [];
  try {
    ({ examples } = await json("v1/examples"));
    for (let after = ""; after !== null;) {
      const page = await json(`v1/contracts?limit=1000${after && `&after=${after}`}`);
      stored.push(...page.contracts.map((contract) => contract.name));
      after = page.next;
    }
    show(group("Examples", "example", examples), group("Stored contracts", "contract", stored));
  } catch {
    show(group("Examples", "example", examples), el("option", { disabled: true }, "The registry could not be listed"));
  }
}

function showEditor(isOpen) {
  $("editor").hidden = !isOpen;
  $("paste").ariaExpanded = String(isOpen);
}

export function readerOptions() {
  const items = (id) =>
    $(id)
      .value.split(",")
      .filter((item) => item.trim())
      .map((item) => [id, item]);
  const switched = ["as-written", "allow-empty"].filter((id) => $(id).checked);
  return [...items("rank"), ...items("dtype"), ...switched.map((id) => [id.replace("-", "_"), "true"])];
}

export function clearReaderOptions() {
  $("rank").value = $("dtype").value = "";
  $("as-written").checked = $("allow-empty").checked = false;
}

export async function showText(bytes) {
  const text = bytes.size <= MAX_QUOTED ? await bytes.text() : "\0";
  lines = /[\0\b]/.test(text) ? null : text.split(/\r\n?|\n/);
  editable = lines && (text.length <= MAX_EDITABLE || text === $("text").value) ? lines.join("\n") : "";
  if ($("text").value !== editable) $("text").value = editable;
}

function reveal(line) {
  const text = $("text");
  const start = lines.slice(0, line - 1).reduce((sum, earlier) => sum + earlier.length + 1, 0);
  showEditor(true);
  text.focus();
  text.setSelectionRange(start, start + lines[line - 1].length);
  text.scrollTo(0, (line - 4) * parseFloat(getComputedStyle(text).lineHeight));
}

const hasLine = (line) => lines?.[line - 1] !== undefined;

/** An origin's name, and its line as a link if the source is at hand. */
export function originNodes({ name, line }, isLinked) {
  const place = line && `line ${line}`;
  const link = isLinked && editable && hasLine(line) ? button(place, () => reveal(line), ".link") : place;
  return name === place ? [link] : [name, link && [", ", link]];
}

export function showError(error) {
  if (!error) return say($("error"));
  const { message, line, column } = error;
  const start = Math.max((column ?? 1) - 60, 0);
  const excerpt = () => {
    const text = lines[line - 1].slice(start, start + 200);
    const at = column ? column - 1 - start : 0;
    const end = column ? at + 1 : text.length;
    return el("pre", text.slice(0, at), el("mark", text.slice(at, end) || " "), text.slice(end));
  };
  const offersOptions = /--(rank|dtype|as-written|allow-empty)/.test(message);
  say(
    $("error"),
    el("p", message),
    hasLine(line) && [excerpt(), editable && button(`Go to line ${line}`, () => reveal(line))],
  );
  if (offersOptions) {
    showEditor(true);
    $("editor").querySelector("details").open = true;
  }
}

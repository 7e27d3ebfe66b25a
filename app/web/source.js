// The editor and its options, pasting and dropping, and where in a source a fault lies.

import { $, button, el, inPageWords, onSubmit, say } from "./dom.js";
import { openFile, openText } from "./library.js";
import { note, work } from "./work.js";

const MAX_QUOTED = 16 << 20;
const MAX_EDITABLE = 300_000; // a text area with megabytes in it freezes the browser
const optionFields = [...$("options").querySelectorAll("input")]; // named as the service's parameters
let lines = null; // of the source that was last read, unless it is binary
let editable = ""; // its text, if the editor has it

/** `tryPasted` says whether a text was shapes, which are no source. `reopen` reads the source with new options. */
export function watchEditor(tryPasted, reopen) {
  $("browse").onclick = () => $("file").click();
  $("file").onchange = () => {
    if ($("file").files[0]) openFile($("file").files[0]);
    $("file").value = "";
  };
  $("paste").onclick = () => {
    showEditor($("editor").hidden);
    $("text").select();
    $("text").focus();
  };
  $("text").oninput = () => note({ edit: $("text").value === editable ? null : $("text").value });
  $("text").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("editor").requestSubmit();
  };
  onSubmit("editor", () => submit(reopen));
  addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text");
    const isTooLong = event.target === $("text") && text.length > MAX_EDITABLE;
    if (!text.trim() || (event.target.closest?.("input, textarea, dialog") && !isTooLong)) return;
    event.preventDefault();
    if (!tryPasted(text)) openText(text, {});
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
}

/** An edited text keeps what was typed for it. Another text gets only options that were set just now. */
function submit(reopen) {
  const text = $("text").value;
  const options = Object.fromEntries(optionFields.map((field) => [field.name, valueOf(field)]).filter(([, v]) => v));
  const areNew = JSON.stringify(options) !== JSON.stringify(work().options ?? {});
  note({ edit: null });
  if (text === editable) {
    note({ options });
    reopen();
  } else if (isEditOf(editable, text)) openText(text, { ...work(), options });
  else openText(text, areNew ? { options } : {});
}

const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value.trim());

/** Whether most of the old text's lines or list items are still there, or most of its characters at either end. */
function isEditOf(old, text) {
  const pieces = (whole) => whole.split(/\s*[\n,]\s*/).filter((piece) => piece);
  const now = new Set(pieces(text));
  const same = (step) => {
    let count = 0;
    while (count < old.length && old.at(step * count - (step < 0)) === text.at(step * count - (step < 0))) count++;
    return count;
  };
  const stayed = pieces(old).filter((piece) => now.has(piece));
  return 2 * stayed.length > pieces(old).length || 2 * (same(1) + same(-1)) > old.length;
}

function showEditor(isOpen) {
  $("editor").hidden = !isOpen;
  $("paste").ariaExpanded = String(isOpen);
}

export const readerOptions = () =>
  Object.entries(work().options ?? {}).flatMap(([name, value]) =>
    String(value)
      .split(",")
      .filter((item) => item.trim())
      .map((item) => [name, item]),
  );

/** Brings back the options and the unsent edit of the source that is being opened. */
export function resetEditor(isText) {
  const { options = {}, edit } = work();
  for (const field of optionFields) field[field.type === "checkbox" ? "checked" : "value"] = options[field.name] ?? "";
  $("options").open = readerOptions().length > 0;
  [lines, editable] = [null, ""];
  if (edit || !isText) {
    $("text").value = edit ?? "";
    showEditor(Boolean(edit));
  }
}

export async function showText(bytes, signal) {
  const text = bytes.size <= MAX_QUOTED ? await bytes.text() : "\0";
  signal.throwIfAborted();
  lines = /[\0\b]/.test(text) ? null : text.split(/\r\n?|\n/);
  editable = lines && (text.length <= MAX_EDITABLE || text === $("text").value) ? lines.join("\n") : "";
  if (!work().edit && $("text").value !== editable) $("text").value = editable;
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

/** The end of a node's path, and its operator unless that says the same. */
export function briefly(name) {
  const [, node, operator] = name.match(/([^/]{1,80}) \((\w+)\)$/) ?? [];
  return node ? (node.includes(operator) ? node : `${node} (${operator})`) : name;
}

/** An origin's name, and its line as a link if the source is at hand. */
export function originNodes({ name, line }, isLinked) {
  const place = line && `line ${line}`;
  const link = isLinked && editable && hasLine(line) ? button(place, () => reveal(line), ".link") : place;
  return name === place ? [link] : [name, link && [", ", link]];
}

/** `retry` is offered where the fault is not the source's. */
export function showError(error, retry) {
  if (!error) return say($("error"));
  const { message, line, column } = error;
  const start = Math.max((column ?? 1) - 60, 0);
  const excerpt = () => {
    const text = lines[line - 1].slice(start, start + 200);
    const at = column ? column - 1 - start : 0;
    const end = column ? at + text.slice(at).match(/^(?:"\w+"|\w+|.?)/)[0].length : text.length;
    return el("pre", text.slice(0, at), el("mark", text.slice(at, end) || " "), text.slice(end));
  };
  say(
    $("error"),
    el("p", inPageWords(message)),
    hasLine(line) && [excerpt(), editable && button(`Go to line ${line}`, () => reveal(line))],
    error.mayPass && button("Try again", retry),
  );
  if (readerOptions().length > 0 || /--(rank|dtype|allow-empty|as-written)/.test(message)) showOptions();
}

export function showOptions() {
  showEditor(true);
  $("options").open = true;
  $("options").scrollIntoView({ block: "nearest" });
}

// Reads a source, and hands its overview to each part of the page.

import { showAdvice } from "./advice.js";
import { Latest, json, onSignIn, send } from "./api.js";
import { showAssumptions } from "./assumptions.js";
import { $, fill, inPageWords, say } from "./dom.js";
import { showExports } from "./exports.js";
import { showGuards, showOutputs } from "./guards.js";
import { listLibrary, openAddress, watchAddress } from "./library.js";
import { resetMap } from "./map.js";
import { showSaving, showVersions } from "./registry.js";
import * as editor from "./source.js";
import { showSummary } from "./summary.js";
import { resetForm, tryPasted, tryRequest } from "./trying.js";
import { note, work } from "./work.js";

const MAX_RESENT = 1 << 20;
let source = null; // its kind, name, bytes, digest, version and compilation
let isShown = false; // whether the result is that of the source last asked for

const reading = new Latest($("result"), fail);

function fail(error) {
  $("result").hidden = $("advice").hidden = true;
  editor.showError(error, openAddress);
}

function queryOf(assumptions) {
  const { compilation, digest } = source;
  const chosen = Object.entries({ compilation, digest }).filter(([, value]) => value);
  return new URLSearchParams([...editor.readerOptions(), ...chosen, ...assumptions.map((text) => ["assume", text])]);
}

const overviewOf = (assumptions, signal) =>
  json(`page/overview?${queryOf(assumptions)}`, { body: source.bytes, signal });

/** The source is sent again at each change, so a large ONNX model is first exchanged for its graph. */
async function lightened(bytes, signal) {
  if (bytes.size <= MAX_RESENT || (await bytes.slice(0, 1).text()) !== "\b") return { bytes };
  const response = await send("page/graph", { body: bytes, signal });
  return { bytes: await response.blob(), digest: response.headers.get("Shapegate-Digest") };
}

function withProgress(text, job) {
  const started = performance.now();
  editor.showError(null);
  $("progress").hidden = true;
  const timer = setInterval(() => {
    if ($("progress").hidden) $("progress-text").textContent = text;
    $("progress-time").textContent = `${Math.floor((performance.now() - started) / 1000)} s`;
    $("progress").hidden = false;
  }, 400);
  return reading.run(async (signal) => {
    const stop = () => {
      clearInterval(timer);
      $("progress").hidden = true;
    };
    signal.addEventListener("abort", stop);
    await job(signal).finally(() => signal.aborted || stop());
  });
}

/** The last result stays in view until the next one comes, but takes no more typing. */
function leave() {
  isShown = false;
  $("result").inert = true;
}

function open({ kind, name, load }) {
  leave();
  source = null;
  document.title = `${name} · shapegate`;
  editor.resetEditor(kind === "text");
  $("choice").hidden = true;
  withProgress(`Finding the guards of ${name}…`, async (signal) => {
    const { bytes, version } = await load(signal);
    const content = await lightened(bytes, signal);
    await editor.showText(content.bytes, signal);
    source = { kind, name, version, ...content };
    await read(signal);
  });
}

function reopen() {
  if (!source) return openAddress();
  leave();
  withProgress(`Finding the guards of ${source.name}…`, read);
}

/** Assumptions that no longer suit the source are switched off, with the reason. */
async function read(signal) {
  const { assumptions = [] } = work();
  let objection = null;
  const overview = await overviewOf(assumptions, signal).catch((error) => {
    if (assumptions.length === 0 || error.mayPass || signal.aborted) throw error;
    objection = error;
    return overviewOf([], signal);
  });
  if (overview.compilations) {
    offerCompilations(overview);
    return read(signal);
  }
  showAdvice(overview);
  if (overview.is_advice) return ($("result").hidden = true);
  show(overview, false);
  if (objection) say($("assume-error"), `Your assumptions are off: ${inPageWords(objection.message)}`);
}

function offerCompilations({ compilations, chosen }) {
  const options = compilations.map(({ title, value }) => new Option(title, value));
  source.compilation = compilations.find(({ value }) => value === work().compilation)?.value ?? chosen;
  fill($("compilation"), options).value = source.compilation;
  const parts = compilations.filter(({ value }) => !/\*$|^all$/.test(value)); // the others are unions
  $("choice-text").textContent = `This source has ${parts.length} parts. Show`;
  $("choice").hidden = false;
}

/** Assumptions that cannot be made leave everything as it was. It says whether they were made. */
async function assume(assumptions) {
  let overview = null;
  if (!isShown) return false;
  await withProgress("Finding the guards under these assumptions…", async (signal) => {
    say($("assume-error"));
    overview = await overviewOf(assumptions, signal).catch((error) => {
      signal.throwIfAborted();
      say($("assume-error"), inPageWords(error.message));
    });
    if (overview) show(overview, true);
  });
  return Boolean(overview);
}

function show(overview, isSameSource) {
  isShown = true;
  $("result").hidden = $("result").inert = false;
  showSummary(overview, source);
  showVersions(source);
  showGuards(overview);
  showOutputs(overview);
  resetMap(overview, isSameSource, (request) => tryRequest(request, { isFromMap: true }));
  resetForm(overview);
  showAssumptions(overview, source.bytes, queryOf(overview.assumptions), assume);
  showExports(overview, showSaving(overview, source, isSameSource));
}

$("compilation").onchange = () => {
  source.compilation = $("compilation").value;
  note({ compilation: source.compilation });
  reopen();
};
$("cancel").onclick = () => {
  reading.cancel();
  if (!isShown) fail(Object.assign(new Error("Cancelled."), { mayPass: true }));
};
onSignIn(() => {
  listLibrary();
  if (!isShown) openAddress();
});
editor.watchEditor((text) => isShown && tryPasted(text), reopen);
watchAddress(open);
listLibrary();

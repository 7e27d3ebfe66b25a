// Reads a source, and hands its overview to each part of the page.

import { showAdvice } from "./advice.js";
import { Latest, json, send } from "./api.js";
import { showAssumptions } from "./assumptions.js";
import { $, fill, say } from "./dom.js";
import { showGuards, showOutputs } from "./guards.js";
import { resetMap } from "./map.js";
import { showSharing } from "./sharing.js";
import * as sources from "./source.js";
import { showSummary } from "./summary.js";
import { resetForm, tryRequest } from "./trying.js";

const MAX_RESENT = 1 << 20;
let source = null; // its name, bytes, digest, compilation and assumptions
let isShown = false; // whether the result is that of the source last asked for

const reading = new Latest($("result"), (error) => {
  $("result").hidden = $("advice").hidden = true;
  sources.showError(error);
});

function queryOf({ compilation, digest, assumptions }) {
  const chosen = Object.entries({ compilation, digest }).filter(([, value]) => value);
  return new URLSearchParams([...sources.readerOptions(), ...chosen, ...assumptions.map((text) => ["assume", text])]);
}

const overviewOf = (read, signal) => json(`page/overview?${queryOf(read)}`, { body: read.bytes, signal });

/** The source is sent again at each change, so a large ONNX model is first exchanged for its graph. */
async function lightened(bytes, signal) {
  if (bytes.size <= MAX_RESENT || (await bytes.slice(0, 1).text()) !== "\b") return { bytes };
  const response = await send("page/graph", { body: bytes, signal });
  return { bytes: await response.blob(), digest: response.headers.get("Shapegate-Digest") };
}

function withProgress(text, work) {
  const started = performance.now();
  sources.showError(null);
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
    await work(signal).finally(() => signal.aborted || stop());
  });
}

function open(name, bytesOf, address = null, keepsOptions = false) {
  isShown = false;
  sources.showAddress(address);
  if (!keepsOptions) sources.clearReaderOptions();
  $("choice").hidden = true;
  withProgress(`Finding the guards of ${name}…`, async (signal) => {
    const content = await lightened(await bytesOf(signal), signal);
    signal.throwIfAborted();
    source = { name, ...content, compilation: null, assumptions: [] };
    await sources.showText(source.bytes);
    let overview = await overviewOf(source, signal);
    if (overview.compilations) {
      offerCompilations(overview);
      overview = await overviewOf(source, signal);
    }
    show(overview, false);
  });
}

function offerCompilations({ compilations, chosen }) {
  $("choice-text").textContent = "This source has several parts. Show";
  fill(
    $("compilation"),
    compilations.map(({ value, title }) => new Option(title, value)),
  );
  $("compilation").value = source.compilation = chosen;
  $("choice").hidden = false;
}

function reopen() {
  if (!source) return;
  isShown = false;
  source.assumptions = [];
  withProgress(`Finding the guards of ${source.name}…`, async (signal) =>
    show(await overviewOf(source, signal), false),
  );
}

/** Assumptions that cannot be made leave everything as it was. */
function assume(assumptions) {
  if (!isShown) return;
  return withProgress("Finding the guards under these assumptions…", async (signal) => {
    say($("assume-error"));
    const overview = await overviewOf({ ...source, assumptions }, signal).catch((error) => {
      signal.throwIfAborted();
      say($("assume-error"), error.message);
    });
    if (!overview) return;
    source.assumptions = overview.assumptions;
    show(overview, true);
  });
}

function show(overview, isSameSource) {
  showAdvice(overview);
  isShown = !overview.is_advice;
  $("result").hidden = !isShown;
  if (!isShown) return;
  document.title = `${source.name} · shapegate`;
  showSummary(overview, source.name);
  showGuards(overview);
  showOutputs(overview);
  resetMap(overview, isSameSource, (request) => tryRequest(request, { isFromMap: true }));
  resetForm(overview, isSameSource);
  showAssumptions(overview, source.bytes, queryOf(source), assume);
  showSharing(overview, source.name);
}

$("compilation").onchange = () => {
  source.compilation = $("compilation").value;
  reopen();
};
$("cancel").onclick = () => {
  reading.cancel();
  if (isShown) return;
  $("result").hidden = $("advice").hidden = true;
  sources.showAddress(null);
  sources.showError(new Error("Cancelled."));
};
sources.watchSources(open);
sources.watchEditor(open, reopen);
sources.listLibrary();

// Requests to the service, with the token and with integers of any size.

import { $, onSubmit } from "./dom.js";

const TOKEN = "shapegate-token";
const EITHER_TOKEN = "Enter its read token or its write token.";
const NO_ANSWER = "The server did not answer. Is it still running?";
let asking = null;
let timesDeclined = 0;

/** Sizes reach 2**63, so one that a float would round becomes a BigInt. */
function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, context) => (isRounded(value) ? BigInt(context.source) : value));
}

function stringify(value) {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map(stringify)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${stringify(item)}`)}}`;
}

const authorized = (token) => (token ? { Authorization: `Bearer ${token}` } : {});

function showTokenButton() {
  $("token-change").hidden = false;
  $("token-change").textContent = sessionStorage.getItem(TOKEN) ? "Change token" : "Sign in";
}

/** Whether the user gave one. Requests that are refused together share the question. */
function askForToken(reason) {
  showTokenButton();
  asking ??= new Promise((resolve) => {
    const dialog = $("token-dialog");
    $("token-reason").textContent = `${reason} It is kept until this tab closes.`;
    $("token").value = dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      if (dialog.returnValue !== "given") timesDeclined++;
      resolve(dialog.returnValue === "given");
    };
    dialog.showModal();
  });
  return asking;
}

// A token is tried before it takes the place of one that works.
onSubmit("token-form", async () => {
  const token = $("token").value.trim();
  const response = await fetch("v1/examples", { headers: authorized(token) }).catch(() => null);
  if (!$("token-dialog").open || $("token").value.trim() !== token) return; // the user has moved on
  if (!response?.ok) {
    $("token-reason").textContent = response ? "That token was not accepted." : NO_ANSWER;
    return $("token").select();
  }
  sessionStorage.setItem(TOKEN, token);
  showTokenButton();
  $("token-dialog").close("given");
});
$("token-cancel").onclick = () => $("token-dialog").close();
if (sessionStorage.getItem(TOKEN)) showTokenButton();

export function onSignIn(action) {
  $("token-change").onclick = async () => (await askForToken(EITHER_TOKEN)) && action();
}

/** The response. A failure is thrown, with its `line` and `column`, and whether it `mayPass` at another try. */
export async function send(path, options = {}) {
  const failure = (message, more) => Object.assign(new Error(message), more);
  const declinedBefore = timesDeclined; // a "no" holds for every request that was under way
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const request = { method: options.body ? "POST" : "GET", headers: authorized(token), ...options };
    const response = await fetch(path, request).catch((error) => {
      throw options.signal?.aborted ? error : failure(NO_ANSWER, { mayPass: true });
    });
    if (response.ok) return response;
    const needsWriting = response.status === 403 && token && request.method === "PUT";
    if (response.status === 401 || needsWriting) {
      const reason = needsWriting ? "Saving needs the write token." : EITHER_TOKEN;
      if (sessionStorage.getItem(TOKEN) !== token) continue;
      if (timesDeclined === declinedBefore && (await askForToken(reason))) continue;
      throw failure(needsWriting ? "it needs the write token." : "This server needs a token.", { mayPass: true });
    }
    const { error, line, column } = await response.json().catch(() => ({}));
    throw failure(error ?? `The server answered ${response.status}.`, { line, column, mayPass: response.status > 500 });
  }
}

export async function json(path, options = {}) {
  const text = await (await send(path, options)).text();
  options.signal?.throwIfAborted();
  return parse(text);
}

/** A question on a contract, whose text goes through untouched. */
export function ask(path, contract, question, signal) {
  return json(path, { body: `{"contract":${contract},${stringify(question).slice(1)}`, signal });
}

/** Work of which only the latest counts. Its `element` is marked busy meanwhile. */
export class Latest {
  #controller = new AbortController();
  #element;
  #fail;

  constructor(element, fail) {
    this.#element = element;
    this.#fail = fail;
  }

  cancel() {
    this.#controller.abort();
    this.#element.ariaBusy = "false";
  }

  async run(work) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    this.#element.ariaBusy = "true";
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
    if (!signal.aborted) this.#element.ariaBusy = "false";
  }
}

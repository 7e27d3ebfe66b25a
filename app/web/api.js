// Requests to the service, with the token and with integers of any size.

import { $, onSubmit } from "./dom.js";

const TOKEN = "shapegate-token";
let asking = null;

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

/** Whether the user gave one. Requests that are refused together share the question. */
function askForToken(reason) {
  asking ??= new Promise((resolve) => {
    const dialog = $("token-dialog");
    $("token-reason").textContent = `${reason} It is kept until this tab closes.`;
    $("token").value = dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      resolve(dialog.returnValue === "given");
    };
    dialog.showModal();
  });
  return asking;
}

onSubmit("token-form", () => {
  sessionStorage.setItem(TOKEN, $("token").value.trim());
  $("token-change").hidden = false;
  $("token-dialog").close("given");
});
$("token-change").hidden = !sessionStorage.getItem(TOKEN);
$("token-change").onclick = () => askForToken("Enter its read token or its write token.");

/** The response. A failure is thrown, with the `line` and `column` that the service gave. */
export async function send(path, options = {}) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { method: options.body ? "POST" : "GET", headers, ...options }).catch(
      (error) => {
        throw options.signal?.aborted ? error : new Error("The server did not answer. Is it still running?");
      },
    );
    if (response.ok) return response;
    if (response.status === 401 || response.status === 403) {
      const wrong = token ? "That token was not accepted." : "Enter its read token or its write token.";
      const reason = response.status === 403 ? "Saving needs the write token." : wrong;
      if (sessionStorage.getItem(TOKEN) !== token || (await askForToken(reason))) continue;
    }
    const failure = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
    throw Object.assign(new Error(failure.error), { line: failure.line, column: failure.column });
  }
}

export async function json(path, options = {}) {
  const text = await (await send(path, options)).text();
  options.signal?.throwIfAborted();
  return parse(text);
}

/** A question on a contract, whose text goes through untouched. */
export function ask(kind, contract, question, signal) {
  return json(`v1/${kind}`, { body: `{"contract":${contract},${stringify(question).slice(1)}`, signal });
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

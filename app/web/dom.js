// Everything reaches the page as elements and text nodes. The content security policy forbids parsing HTML.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child);

/** `el("p.hint", {title}, "text", node)`. Children may be nested in arrays, and false ones are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of present(children)) node.append(child);
  return node;
}

/** Shows a message, or hides its place if there is none. */
export function say(node, ...children) {
  fill(node, children).hidden = !node.hasChildNodes();
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const button = (text, onclick, kind = "") => el(`button${kind}`, { type: "button", onclick }, text);

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

// The service's messages are written for the command line too.
const CONTROLS = [
  [/(?:supply it: )?--rank (\S+=N)/g, "$1 in the field Ranks"],
  [/--dtype (\S+=[A-Z]+)/g, "$1 in the field Dtypes"],
  [/--allow-empty/g, "the option “ONNX axes may be 0”"],
  [/--as-written/g, "the option “ONNX graph as written”"],
  [/Use --strided.*/g, "Switch contiguous off"],
  [/a contract made with --strided takes others/g, "with it off, other layouts may be admitted"],
  [/--assume/g, "Assume"],
  [/--range|a range for it/g, "its field under Ranges"],
  [/--opt/g, "the shape in Try a shape"],
];
export const inPageWords = (text) => CONTROLS.reduce((said, [flag, control]) => said.replace(flag, control), text);

/** Makes a change above a node that is being touched, and scrolls so that the node does not move. */
export function inPlace(node, change) {
  const top = node && node.getBoundingClientRect().top;
  change();
  if (node) scrollBy(0, node.getBoundingClientRect().top - top);
}

/** Makes a change that replaces the fields in a node, and lets the user type on in the one with the same label. */
export function keepingFocus(node, change) {
  const labelOf = (field) => field.ariaLabel ?? field.labels[0].textContent;
  const old = node.querySelector("input:focus");
  const label = old && labelOf(old);
  change();
  const field = [...node.querySelectorAll("input")].find((each) => labelOf(each) === label);
  field?.focus({ preventScroll: true });
  field?.setSelectionRange(old.selectionStart, old.selectionEnd);
}

export function onSubmit(id, action) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

/** A section whose content is made when it is first opened. */
export function folded(selector, summary, content) {
  const details = el(`details${selector}`, el("summary", summary));
  details.addEventListener("toggle", () => details.append(el("div", content())), { once: true });
  return details;
}

/** The first few items, and the rest folded away. */
export function firstOf(items, most, noun, render) {
  const rest = items.length > most + 1 ? items.slice(most) : [];
  return [
    items.slice(0, items.length - rest.length).map(render),
    rest.length > 0 && folded(".more", counted(rest.length, `more ${noun}`), () => rest.map(render)),
  ];
}

// What the user typed, by the address of the source that it was typed for. It lasts until the tab closes.

const MAX_STORED = 400_000; // the browser has room for about ten of these, and longer texts were pasted
const remembered = new Map();
let place = "";

export function kept(key) {
  if (!remembered.has(key)) remembered.set(key, JSON.parse(sessionStorage.getItem(`shapegate ${key}`)));
  return remembered.get(key);
}

export function keep(key, value) {
  remembered.set(key, value);
  const text = JSON.stringify(value);
  try {
    if (text.length <= MAX_STORED) sessionStorage.setItem(`shapegate ${key}`, text);
  } catch {
    addEventListener("beforeunload", askBeforeLeaving); // the storage is full
  }
}

const askBeforeLeaving = (event) => event.preventDefault();

export const workOn = (address) => (place = address);
export const work = () => kept(place) ?? {};
export const note = (changes) => keep(place, { ...work(), ...changes });

/** Fills a field with what was typed in it for this source, and notes what is typed from now on. */
export function bind(field, key, otherwise = "") {
  field.value = work()[key] ?? otherwise;
  field.oninput = () => note({ [key]: field.value });
}

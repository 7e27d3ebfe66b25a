// Assumptions as switches, each with what it saves and what it gives up.

import { Latest, json } from "./api.js";
import { $, counted, el, fill, onSubmit, say } from "./dom.js";
import { changesText, withoutLayouts } from "./shapes.js";

const MEANINGS = new Map([
  ["contiguous", "Strides are those of a new tensor"],
  ["positive", "Every size is at least 1"],
  ["specialize-01", "The example's 0s and 1s stay, and other sizes are 2 or more"],
  ["duck", "Sizes that are equal in the example stay equal"],
  ["named-dims", "Axes that share a name are equal"],
]);

const weighing = new Latest($("switches"), (error) => {
  for (const effect of $("switches").querySelectorAll(".effect")) fill(effect, `Not weighed: ${error.message}`);
});

/** `assume` takes the whole new list, and shows the page again if it can be assumed. */
export function showAssumptions({ switches, assumptions, axes, example }, bytes, query, assume) {
  const focused = document.activeElement.closest("#switches") && document.activeElement.value;
  say($("assume-error"));
  $("assume-form").hidden = !switches;
  if (!switches) {
    weighing.cancel();
    const made = assumptions.length
      ? `This contract assumes ${assumptions.join("; ")}.`
      : "This contract assumes nothing.";
    return fill($("switches"), el("p.hint", `${made} To change that, open its source.`));
  }
  $("condition").value = "";
  $("condition").placeholder = `A condition, such as ${axes[0]?.label ?? "n"} <= 32`;
  onSubmit("assume-form", () => assume([...assumptions, $("condition").value]));

  const effects = new Map(switches.map((text) => [text, el("span.effect.hint", "Weighing…")]));
  const boxes = switches.map((value) =>
    el("input", { type: "checkbox", role: "switch", value, checked: assumptions.includes(value) }),
  );
  let changes = 0;
  const onchange = async () => {
    const change = ++changes;
    await assume(boxes.filter((box) => box.checked).map((box) => box.value));
    // If it was made, these boxes have been replaced.
    if (change === changes) for (const box of boxes) box.checked = assumptions.includes(box.value);
  };
  fill(
    $("switches"),
    boxes.map((box) =>
      el(
        "label.switch",
        { onchange },
        box,
        el("span", el("b", box.value), " ", MEANINGS.get(box.value)),
        effects.get(box.value),
      ),
    ),
  );
  boxes.find((box) => box.value === focused)?.focus();

  weighing.run(async (signal) => {
    for (const effect of await json(`page/assumptions?${query}`, { body: bytes, signal })) {
      fill(effects.get(effect.assumption), effectNodes(effect, example));
    }
  });
}

function effectNodes({ assumption, saves, status, inputs, changes }, example) {
  if (saves === null) return "Leaves no valid input";
  const saving =
    saves === 0 ? "Saves no guard" : `${saves > 0 ? "Saves" : "Adds"} ${counted(Math.abs(saves), "guard")}`;
  const lost = inputs && Object.keys(inputs).length ? inputs : changes;
  const isOnLayout = /contiguous|stride|storage_offset/.test(assumption);
  const cost = { none: "gives up nothing", unknown: "what it gives up is unknown" }[status];
  return [
    saves > 0 ? el("b.yes", saving) : saving,
    ", and ",
    cost ?? ["gives up ", el("code", changesText((isOnLayout ? plain : withoutLayouts)(lost), example))],
  ];
}

/** Without the layouts that go without saying. */
function plain(request) {
  const isContiguous = ({ shape, strides = [], storage_offset: offset }) =>
    !offset &&
    strides.every(
      (stride, axis) => stride == shape.slice(axis + 1).reduce((product, size) => product * BigInt(size || 1), 1n),
    );
  return Object.fromEntries(
    Object.entries(request).map(([name, entry]) => [name, entry.shape && isContiguous(entry) ? entry.shape : entry]),
  );
}

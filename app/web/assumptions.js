// Assumptions as switches, each with what it saves and what it gives up.

import { Latest, json } from "./api.js";
import { $, button, counted, el, fill, inPageWords, onSubmit, say } from "./dom.js";
import { requestNode } from "./shapes.js";
import { bind, note, work } from "./work.js";

const MEANINGS = new Map([
  ["contiguous", "Strides are those of a new tensor"],
  ["positive", "Every size is at least 1"],
  ["specialize-01", "The example's 0s and 1s stay, and other sizes are 2 or more"],
  ["duck", "Sizes that are equal in the example stay equal"],
  ["named-dims", "Axes that share a name are equal"],
]);
const MAX_WEIGHED_UNASKED = 1500; // assertions: weighing finds the guards twice for each switch

const weighing = new Latest($("switches"), (error) => {
  for (const effect of $("switches").querySelectorAll(".effect")) fill(effect, `Not weighed: ${error.message}`);
});

/** `assume` takes the whole new list, and shows the page again if it can be assumed. */
export function showAssumptions(overview, bytes, query, assume) {
  const { switches, assumptions, axes, stats } = overview;
  const focused = document.activeElement.closest("#switches") && document.activeElement.value;
  say($("assume-error"));
  weighing.cancel();
  $("assume-form").hidden = !switches;
  if (!switches) {
    const made = assumptions.length
      ? `This contract assumes ${assumptions.join("; ")}.`
      : "This contract assumes nothing.";
    return fill($("switches"), el("p.hint", `${made} To change that, open its source.`));
  }
  const typed = [...new Set([...(work().conditions ?? []), ...assumptions])].filter((text) => !switches.includes(text));
  note({ assumptions, conditions: typed });
  bind($("condition"), "condition");
  $("condition").placeholder = `Such as ${axes[0]?.label ?? "n"} <= 32`;
  onSubmit("assume-form", async () => {
    const text = $("condition").value;
    if ((await apply(text)) && $("condition").value === text)
      note({ condition: ($("condition").value = "") });
  });

  const offered = [...switches, ...typed];
  const effects = new Map(offered.map((text) => [text, el("span.effect.hint")]));
  const boxes = offered.map((value) =>
    el("input", { type: "checkbox", role: "switch", value, checked: assumptions.includes(value) }),
  );
  let changes = 0;
  const apply = async (...added) => {
    const change = ++changes;
    const isMade = await assume([...boxes.filter((box) => box.checked).map((box) => box.value), ...added]);
    // If it was made, these boxes have been replaced.
    if (change === changes) for (const box of boxes) box.checked = assumptions.includes(box.value);
    return isMade;
  };
  const switchNode = (box) => {
    const forget = () => {
      note({ conditions: work().conditions.filter((text) => text !== box.value) });
      node.remove();
    };
    const removal = typed.includes(box.value) && !box.checked && button("Remove", forget, ".link");
    const title = el("span", el("b", box.value), " ", MEANINGS.get(box.value), removal);
    const node = el("label.switch", { onchange: () => apply() }, box, title, effects.get(box.value));
    return node;
  };
  const weigh = () =>
    weighing.run(async (signal) => {
      offer.remove();
      for (const effect of effects.values()) fill(effect, "Weighing…");
      const path = `page/assumptions?${query}&${new URLSearchParams(offered.map((text) => ["weigh", text]))}`;
      for (const effect of await json(path, { body: bytes, signal }))
        fill(effects.get(effect.assumption), effectNodes(effect, overview.inputs));
    });
  const offer = button("Show what each saves and gives up", weigh, ".link");
  fill($("switches"), boxes.map(switchNode), offer);
  boxes.find((box) => box.value === focused)?.focus();
  if (stats.asserts <= MAX_WEIGHED_UNASKED) weigh();
}

function effectNodes({ error, saves, status, request }, families) {
  if (error) return inPageWords(error);
  if (saves === null) return "Leaves no valid input";
  const saving =
    saves === 0 ? "Saves no guard" : `${saves > 0 ? "Saves" : "Adds"} ${counted(Math.abs(saves), "guard")}`;
  const cost = { none: "gives up nothing", unknown: "what it gives up is unknown" }[status];
  return [
    saves > 0 ? el("b.yes", saving) : saving,
    ", and ",
    cost ?? ["gives up requests such as ", requestNode(request, families)],
  ];
}

// The inputs, the guards and the outputs. The model's rules come first, and the rest is folded away.

import { json } from "./api.js";
import { $, button, counted, el, fill, firstOf, folded, inPageWords } from "./dom.js";
import { requestNode } from "./shapes.js";
import { briefly, originNodes, showOptions } from "./source.js";
import { tryRequest } from "./trying.js";

const NO_WITNESS = {
  none: "The other guards imply this one.",
  unknown: "The search for an input that only this guard refuses gave up.",
};

const tensorNode = ({ name, form }) => el("p.pair", el("b", name), el("code", form));

export function showGuards(overview) {
  const { inputs, rules, values, layout, restated, deferred, definitions, assumptions } = overview;
  const limits = overview.limits.filter(({ assumption, lines }) => {
    return assumption !== "contiguous" || lines.length > 0 || assumptions.includes(assumption); // ONNX has no strides
  });
  const isOnnx = overview.stats && ["model", "partial"].includes(overview.basis);
  const render = (rule) => ruleNode(overview, rule);
  const tucked = (lines, summary) => lines.length > 0 && folded(".more", summary, () => lines.map(render));
  const limitNode = ({ assumption, remark, lines }) => [
    el("p.limit", el("b", assumption), remark && el("span.hint", ` ${inPageWords(remark)}`)),
    firstOf(lines, 4, "limit", render),
  ];
  fill($("inputs"), firstOf(inputs, 8, "input", tensorNode));
  fill(
    $("guards"),
    rules.length + values.length === 0 && el("p.hint", "None on sizes, beyond the shapes above."),
    firstOf(rules, 10, "guard", render),
    firstOf(values, 8, "guard", render),
    firstOf(Object.entries(definitions), 3, "name", ([name, meaning]) =>
      el("p.hint", "where ", el("code", `${name} = ${meaning}`)),
    ),
    tucked(restated, `${counted(restated.length, "guard")} that the above already ${restated[1] ? "say" : "says"}`),
    tucked(layout, counted(layout.length, "layout guard")),
    tucked(deferred, `${counted(deferred.length, "check")} left to run time`),
    limits.length > 0 &&
      folded(".more", `Assumed, and not the model's: ${limits.map((limit) => limit.assumption).join(", ")}`, () => [
        limits.map(limitNode),
        isOnnx && el("p.limit", button("Options that lift our defaults", showOptions, ".link")),
      ]),
  );
}

function ruleNode(overview, rule) {
  const isGuard = rule.guard !== null;
  const origin = rule.from[0] && briefly(rule.from[0].name);
  const summary = [el("code", rule.expr), el("span.hint", origin, rule.origins > 1 && ` +${rule.origins - 1}`)];
  return folded(isGuard ? ".rule.guard" : ".rule", summary, () => [
    rule.from.length > 0 && el("h4", "Comes from"),
    el(
      "ul",
      rule.from.map((origin) =>
        el("li", originNodes(origin, Boolean(overview.stats)), origin.expr && el("code", origin.expr)),
      ),
      rule.origins > rule.from.length && el("li", `and ${rule.origins - rule.from.length} more`),
    ),
    isGuard && witnessNode(overview, rule.guard),
  ]);
}

function witnessNode(overview, guard) {
  const node = el("div.witness", el("p.hint", "Looking for an input that only this guard refuses…"));
  json(`page/witness?guard=${guard}`, { body: overview.contract }).then(
    ({ status, inputs }) => {
      if (!inputs) return fill(node, el("p.hint", NO_WITNESS[status]));
      const trial = button("Try it", () => tryRequest(inputs, { reveals: true }));
      fill(
        node,
        el("h4", "Only this guard refuses"),
        el("p.row.spread", requestNode(inputs, overview.inputs), trial),
      );
    },
    (error) => fill(node, el("p.problem", error.message)),
  );
  return node;
}

export function showOutputs({ outputs, run_time_sizes: unknowns }) {
  $("outputs-card").hidden = outputs.length === 0;
  fill(
    $("outputs"),
    firstOf(outputs, 6, "output", tensorNode),
    firstOf(unknowns, 4, "size", (size) =>
      el("p.hint", "Known only at run time: ", el("code", size.expr), ", from ", originNodes(size.from[0])),
    ),
  );
}

// The guards by tensor, and the outputs' formulas.

import { json } from "./api.js";
import { $, button, counted, el, fill, firstOf, folded } from "./dom.js";
import { changesText } from "./shapes.js";
import { originNodes } from "./source.js";
import { tryRequest } from "./trying.js";

const NO_WITNESS = {
  none: "The other guards imply this one.",
  unknown: "The search for an input that only this guard refuses gave up.",
};

const shapeText = ({ shape, dtype }) => (shape ? `[${shape.join(", ")}]` : "any rank") + (dtype ? ` ${dtype}` : "");

export function showGuards(overview) {
  const inputs = new Map(overview.inputs.map((input) => [input.name, input]));
  const rules = [...overview.declared, ...overview.guards.map((guard, index) => ({ ...guard, index }))];
  const groups = [...Map.groupBy(rules, (rule) => JSON.stringify(rule.tensors)).values()];
  const position = new Map([...inputs.keys()].map((name, index) => [name, index]));
  const order = ([{ tensors }]) => (tensors.length === 1 ? position.get(tensors[0]) : inputs.size + tensors.length);
  groups.sort((a, b) => order(a) - order(b));

  const render = (rule) => ruleNode(overview, rule);
  const groupNode = (group) => {
    const [{ tensors }] = group;
    const kindOf = (rule) => {
      if (rule.assumption) return "assumed limit";
      return rule.index === undefined ? "declared limit" : rule.layout ? "layout guard" : "guard";
    };
    const kinds = Map.groupBy(group, kindOf);
    const tucked = (kind) =>
      kinds.has(kind) && folded(".more", counted(kinds.get(kind).length, kind), () => kinds.get(kind).map(render));
    const shape = tensors.length === 1 && el("span.hint", ` ${shapeText(inputs.get(tensors[0]))}`);
    return el(
      "div.group",
      inputs.size > 0 && el("h3", tensors.join(", ") || "Integers", shape),
      firstOf(kinds.get("guard") ?? [], 20, "guard", render),
      tucked("layout guard"),
      tucked("declared limit"),
      tucked("assumed limit"),
    );
  };
  fill(
    $("guards"),
    overview.guards.length === 0 && el("p.hint", "None: the declared shapes say it all."),
    firstOf(groups, 8, "group", groupNode),
    overview.values.length > 0 && el("div.group", el("h3", "Values"), firstOf(overview.values, 8, "guard", render)),
    overview.deferred.length > 0 &&
      folded(".more", `${counted(overview.deferred.length, "check")} left to run time`, () =>
        overview.deferred.map(render),
      ),
  );
}

function ruleNode(overview, rule) {
  const isGuard = rule.index !== undefined;
  const summary = [
    el("code", rule.expr),
    el("span.hint", rule.from[0]?.name, rule.origins > 1 && ` +${rule.origins - 1}`),
  ];
  return folded(isGuard ? ".rule.guard" : ".rule", summary, () => [
    rule.from.length > 0 && el("h4", "Comes from"),
    el(
      "ul",
      rule.from.map((origin) =>
        el(
          "li",
          originNodes(origin, Boolean(overview.stats)),
          origin.expr && el("code", { title: origin.expr }, origin.expr),
        ),
      ),
      rule.origins > rule.from.length && el("li", `and ${rule.origins - rule.from.length} more`),
    ),
    isGuard && witnessNode(overview, rule.index),
  ]);
}

function witnessNode({ contract, example }, guard) {
  const node = el("div.witness", el("p.hint", "Looking for an input that only this guard refuses…"));
  json(`page/witness?guard=${guard}`, { body: contract }).then(
    ({ status, inputs }) => {
      if (!inputs) return fill(node, el("p.hint", NO_WITNESS[status]));
      const trial = button("Try it", () => tryRequest(inputs, { reveals: true }));
      fill(
        node,
        el("h4", "Only this guard refuses"),
        el("p.row.spread", el("code", changesText(inputs, example)), trial),
      );
    },
    (error) => fill(node, el("p.problem", error.message)),
  );
  return node;
}

export function showOutputs({ outputs, data_dependent: unknowns }) {
  const bounded = ({ name, min, max }) => [min, name, max].filter((part) => part !== null).join(" <= ");
  $("outputs-card").hidden = outputs.length === 0;
  fill(
    $("outputs"),
    firstOf(outputs, 6, "output", (output) => el("p.pair", el("b", output.name), el("code", shapeText(output)))),
    firstOf(unknowns, 4, "size", (size) =>
      el("p.hint", "Known only at run time: ", el("code", bounded(size)), ", from ", originNodes(size.from)),
    ),
  );
}

// The headline, how far the result can be trusted, and remarks on it.

import { $, counted, el, fill, folded, inPageWords, sentence } from "./dom.js";
import { originNodes } from "./source.js";

const BASES = {
  trace: "One traced path",
  model: "The model's whole valid set",
  partial: "Partial result",
  explored: "Partial result",
};

export function showSummary(overview, { name, version }) {
  const { notes, warnings, not_understood: unclear } = overview;
  $("source-name").textContent = version ? `${name}, version ${version}` : name;
  fill($("headline"), headline(overview));
  fill($("basis"), basisNodes(overview));

  const list = (items, noun, render = inPageWords) =>
    items.length > 0 &&
    folded(".more", counted(items.length, noun), () =>
      el(
        "ul",
        items.map((item) => el("li", render(item))),
      ),
    );
  fill(
    $("remarks"),
    warnings.slice(0, 3).map((warning) => el("p.warning", inPageWords(warning))),
    list(warnings.slice(3), "more warning"),
    unclear.length > 0 &&
      el(
        "p.warning",
        "Not understood: ",
        unclear.slice(0, 3).map((origin, n) => [n > 0 && "; ", originNodes(origin)]),
      ),
    list(unclear.slice(3), "more unknown part", (origin) => originNodes(origin)),
    list(notes, "note"),
  );
}

/** Layers count once. Our own limits do not count, and neither does what a model's declared shapes say. */
function headline({ stats, basis, rules, values, layout, restated, minimal }) {
  const count = rules.length + values.length + layout.length + (basis === "trace" ? restated.length : 0);
  const necessity = minimal ? `, ${count > 1 ? "each " : ""}shown necessary` : ", not all shown necessary";
  const calls = stats && `, ${stats.z3_calls ? counted(stats.z3_calls, "z3 call") : "no z3 call"}`;
  return [
    stats?.asserts > 0 && `${counted(stats.asserts, "assertion")} → `,
    el("strong", counted(count, "guard")),
    el("span", count ? (values.length === 0 || !minimal) && necessity : " beyond the inputs' shapes", calls),
  ];
}

function basisNodes({ basis, trust, limits, assumptions, stats, not_understood: unclear }) {
  const kind = unclear.length ? "partial" : basis;
  const narrowing = limits.map((limit) => limit.assumption).filter((name) => name !== "contiguous");
  const isYours = stats && narrowing.some((name) => assumptions.includes(name));
  const narrowed = isYours ? "Narrowed by your assumptions" : "The model's own rules";
  const meaning = trust
    .replace(new RegExp(`^${BASES[kind]}\\W*`, "i"), "") // what the badge does not say
    .replace("narrowed by assumptions", () => `assuming ${narrowing.join(", ")}`);
  const title = kind === "model" && narrowing.length > 0 ? narrowed : BASES[kind];
  return [
    el(`span.badge.${kind === "model" && isYours ? "trace" : kind}`, title),
    meaning && ` ${sentence(inPageWords(meaning))}`,
  ];
}

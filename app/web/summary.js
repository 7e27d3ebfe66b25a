// The headline, how far the result can be trusted, and remarks on it.

import { $, counted, el, fill, folded } from "./dom.js";
import { originNodes } from "./source.js";

const BASES = {
  trace: "One traced path",
  model: "The model's whole valid set",
  partial: "Partial result",
  explored: "Partial result",
};

export function showSummary(overview, name) {
  const { stats, guards, minimal, basis, trust, notes, warnings, not_understood: unclear } = overview;
  const necessity = minimal
    ? guards.length > 1
      ? ", each shown necessary"
      : ", shown necessary"
    : ", not all shown necessary";
  const calls = stats && `, ${stats.z3_calls ? counted(stats.z3_calls, "z3 call") : "no z3 call"}`;
  $("source-name").textContent = name;
  fill(
    $("headline"),
    stats && `${counted(stats.asserts, "assertion")} → `,
    el("strong", counted(guards.length, "guard")),
    el("span", guards.length > 0 && necessity, calls),
  );
  const kind = unclear.length ? "partial" : basis;
  const meaning = trust.replace(new RegExp(`^${BASES[kind]}\\W*`, "i"), ""); // what the badge does not say
  fill(
    $("basis"),
    el(`span.badge.${kind}`, BASES[kind]),
    meaning && ` ${meaning[0].toUpperCase()}${meaning.slice(1)}.`,
  );

  const list = (items, noun, render = (text) => text) =>
    items.length > 0 &&
    folded(".more", counted(items.length, noun), () =>
      el(
        "ul",
        items.map((item) => el("li", render(item))),
      ),
    );
  fill(
    $("remarks"),
    warnings.slice(0, 3).map((warning) => el("p.warning", warning)),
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

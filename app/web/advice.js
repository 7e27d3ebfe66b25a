// The second opinion on PyTorch's errors, and the causes of its recompiles.

import { $, counted, el, firstOf, number, say } from "./dom.js";

const VERDICTS = { implied: "always holds", "not-implied": "fails", unknown: "is undecided" };

export function showAdvice({ diagnosis, recompiles = [] }) {
  const { guards = [], branches = [], dead_ends: deadEnds = [] } = diagnosis ?? {};
  say(
    $("advice"),
    guards.length > 0 && guardsCard(diagnosis),
    branches.map(branchCard),
    deadEnds.map(({ title, advice, line }) => card(`Line ${line}: ${title}`, el("p", advice))),
    firstOf(recompiles, 4, "function", recompilesCard),
  );
}

const card = (title, ...content) => el("section.card", el("h2", title), content);
const hint = (text) => text && el("span.hint", ` ${text}`);

function guardsCard({ guards, dims }) {
  const at = (point) =>
    point &&
    ` at ${Object.entries(point)
      .map(([name, size]) => `${name} = ${size}`)
      .join(", ")}`;
  const kept = (effect) =>
    effect &&
    `, which keeps ${number(effect.kept)} of the ${number(effect.valid)} valid sizes from ${effect.min} to ${effect.max}`;
  return card(
    "What PyTorch could not prove",
    guards.map(({ expr, verdict, counterexample, remark }) =>
      el("p", el("code", expr), ` ${VERDICTS[verdict]}`, at(counterexample), hint(remark)),
    ),
    dims.map((dim) => dim.fix && el("p", "PyTorch suggests ", el("code", dim.fix), kept(dim.fix_effect))),
  );
}

const branchCard = ({ expr, outcome, place, advice, check }) =>
  card(
    "What PyTorch could not decide",
    el("p", el("code", expr), ` ${outcome}`, hint(place)),
    el("p", advice),
    check && el("p", el("code", check)),
  );

function recompilesCard({ function: name, place, recompiles, static: fixed, limit, remedies }) {
  const recompile = ({ compilation, line, causes }) =>
    el(
      "p",
      el("code", compilation ?? `line ${line}`),
      causes.length === 0 && " The log gives no cause.",
      causes
        .filter((cause) => cause.is_new || !causes[0].is_new)
        .map((cause, n) => [n > 0 && el("br"), ` ${cause.text}`, hint(cause.place)]),
    );
  return card(
    [`${name}: ${counted(recompiles.length, "recompile")}`, hint(place)],
    limit ? el("p.warning", `It hit ${limit}, and is compiled no more.`) : el("p.hint", "No limit is hit in this log."),
    firstOf(recompiles, 8, "recompile", recompile),
    fixed.map((text) => el("p", text)),
    remedies.map((text) => el("p", el("strong", "Remedy: "), text)),
  );
}

// A verdict: the outputs, or the reasons and a way on.

import { button, counted, el, firstOf, inPageWords, sentence } from "./dom.js";
import { requestNode, rowsOf } from "./shapes.js";
import { briefly } from "./source.js";

const NO_NEAREST = { none: "No valid shape exists.", unknown: "The search for a valid shape gave up." };

/** `use` puts a request into the form. */
export function verdictNode(verdict, overview, use) {
  const { admitted, certain, doubts, needs, suggestion, violations, outputs, more_violations: unlisted } = verdict;
  const doubt = admitted ? "the model may still fail on it" : "the model may still run on it";
  const output = ({ label, members, text }) =>
    el("p.pair", el("b", label), el("code", `${text} ${verdict.output_dtypes[members[0]] ?? ""}`));
  const reason = ({ message, from: [origin] }) =>
    el("p", inPageWords(origin ? message.replace(origin.name, briefly) : message));
  const advice = (text) => (needs.length > 0 && text.includes("need the values") ? " Type them above." : "");
  return el(
    admitted ? "div.admitted" : "div.refused",
    el("p", el("strong", admitted ? "✓ Admitted" : "✕ Refused"), !certain && el("span.hint", ` but ${doubt}`)),
    firstOf(violations, 3, "reason", reason),
    unlisted > 0 && el("p.hint", `${counted(unlisted, "more broken rule")}, not listed.`),
    doubts.map((text) => el("p.hint", sentence(inPageWords(text)), advice(text))),
    admitted && firstOf(rowsOf(outputs, overview.outputs), 4, "output", output),
    suggestion &&
      el(
        "p.row.spread",
        requestNode(suggestion, overview.inputs),
        button("Use this instead", () => use(suggestion), ".primary"),
      ),
    !suggestion && NO_NEAREST[verdict.nearest_status] && el("p.hint", NO_NEAREST[verdict.nearest_status]),
  );
}

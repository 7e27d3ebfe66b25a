"""The last resort: ask z3 for a point. No other module imports z3, and this one only when it is asked.

Integer steps are translated exactly. Any other step (floats, symbolic powers, products of a very high degree) becomes
an uninterpreted function, which admits every real point and some false ones. So "none" can be trusted, and a model
only once evaluation confirms it. A false model teaches z3 the true values of those functions there, and it tries again.
"""

import re
import time
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from ..terms.definedness import definedness
from ..terms.evaluation import Evaluator
from ..terms.operations import Sort, TooLargeError, Value
from ..terms.term import Term, postorder, symbols_of
from .answers import Search

DEFAULT_EFFORT = 200_000  # in z3's resource units, which unlike seconds are the same on every run
MAX_ROUNDS = 40
MAX_DEGREE = 12  # z3 flattens products, so repeated squaring would exhaust its memory
MAX_TREE_SIZE = 20_000  # some of its rewriting walks a graph as a tree, and no limit interrupts that

# CPU time only stops the steps that z3 forgets to count.
_BACKSTOP_SECONDS = 1.0
_BACKSTOP_SECONDS_PER_EFFORT = 1e-5

_WORD = re.compile(r"\w+")
_SORTS = {"int": "Int", "bool": "Bool", "float": "Double"}
_LOGICAL = {"not": "not", "and": "and", "or": "or", "ite": "ite"}
ARITHMETIC = {
    "add": "(+ {0} {1})",
    "sub": "(- {0} {1})",
    "mul": "(* {0} {1})",
    "neg": "(- {0})",
    "abs": "(abs {0})",
    "min": "(ite (<= {0} {1}) {0} {1})",
    "max": "(ite (>= {0} {1}) {0} {1})",
    # z3's division is Euclidean, which rounds down only for a positive divisor.
    "floordiv": "(ite (< {1} 0) (div (- {0}) (- {1})) (div {0} {1}))",
    "mod": "(ite (< {1} 0) (- (mod (- {0}) (- {1}))) (mod {0} {1}))",
    "eq": "(= {0} {1})",
    "ne": "(not (= {0} {1}))",
    "lt": "(< {0} {1})",
    "le": "(<= {0} {1})",
    "gt": "(> {0} {1})",
    "ge": "(>= {0} {1})",
}
# Ties a new constant to a large term. z3 would substitute a plain equation back.
_LINKS = {"int": "(<= {0} {1} {0})", "bool": "(and (=> {0} {1}) (=> {1} {0}))"}
# What z3 is told about an uninterpreted step, whose result is `{r}`.
_AXIOMS = {
    "isqrt": "(=> (>= {0} 0) (and (>= {r} 0) (<= (* {r} {r}) {0}) (< {0} (* (+ {r} 1) (+ {r} 1)))))",
    "pow": "(and (=> (= {1} 0) (= {r} 1)) (=> (and (>= {0} 0) (>= {1} 1)) (>= {r} {0})))",
}


def find_point(conditions: Sequence[Term], *, effort: int = DEFAULT_EFFORT) -> Search:
    """A value for every symbol of the conditions at which they all hold. An undefined condition is false."""
    import z3

    script = _Script(conditions)
    context = z3.Context()
    solver = z3.Then("simplify", "propagate-values", "solve-eqs", "simplify", "smt", ctx=context).solver()
    solver.set(random_seed=0, ctrl_c=False)
    deadline = time.thread_time() + _BACKSTOP_SECONDS + effort * _BACKSTOP_SECONDS_PER_EFFORT
    spent = 0
    for _ in range(MAX_ROUNDS):
        milliseconds, started = int(1000 * (deadline - time.thread_time())), time.monotonic()
        if spent >= effort or milliseconds <= 0:
            break
        solver.set(rlimit=min(effort - spent, 2**32 - 1), timeout=milliseconds)
        try:
            solver.from_string(script.take_text())
            answer = solver.check()
        except z3.Z3Exception:  # out of memory or resources
            break
        if answer == z3.unsat:
            return Search("none", None, 1)
        if answer != z3.sat:
            if 1000 * (time.monotonic() - started) < milliseconds:
                break
            continue  # z3's timer goes by the wall, so on a busy machine it rings with CPU time left
        model: Any = solver.model()
        point = {
            name: int(Decimal(model.eval(z3.Int(alias, context), model_completion=True).as_string()))
            for name, alias in script.aliases.items()
        }
        evaluator = Evaluator(point)
        try:
            if all(evaluator.holds(condition) for condition in conditions):
                return Search("found", point, 1)
            script.learn(evaluator)
        except TooLargeError:
            break
        spent = solver.statistics().get_key_value("rlimit count")
    return Search("unknown", None, 1)


class _Script:
    """Conditions as SMT-LIB text, with a definition for each subterm. Users' names stay out of it."""

    def __init__(self, conditions: Sequence[Term]) -> None:
        self.aliases = {name: f"s{number}" for number, name in enumerate(symbols_of(*conditions))}
        self._lines = ["(declare-sort Double 0)", *(f"(declare-const {a} Int)" for a in self.aliases.values())]
        self._declared: set[str] = set()
        self._names: dict[Term, str] = {}
        self._definitions: dict[str, str] = {}  # the name of each body, so that equal subterms are one
        self._degrees: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        self._uninterpreted: list[Term] = []
        known: dict[Term, Term] = {}
        roots = [root for condition in conditions for root in (definedness(condition, known), condition)]
        for term in postorder(roots):
            self._add(term)
        self._lines += [f"(assert {self._names[root]})" for root in roots]

    def take_text(self) -> str:
        """The commands since the last call."""
        text, self._lines = "\n".join(self._lines), []
        return text

    def learn(self, evaluator: Evaluator) -> None:
        """States the true result of each uninterpreted step at one point."""
        for term in self._uninterpreted:
            values = [evaluator.value(part) for part in (term, *term.args)]
            literals = [self._literal(value) for value in values if value is not None]
            if len(literals) == len(values):
                self._lines.append(f"(assert (= {literals[0]} {self._call(term, literals[1:])}))")

    def _add(self, term: Term) -> None:
        if not term.args:
            name = self.aliases[term.value] if term.op == "symbol" else self._literal(term.value)
            self._names[term], self._degrees[name], self._sizes[name] = name, int(term.op == "symbol"), 1
            return
        args = [self._names[arg] for arg in term.args]
        degree = _degree(term, [self._degrees[arg] for arg in args])
        exact = _exact(term, args) if degree <= MAX_DEGREE else None
        body = exact or self._call(term, args)
        if body not in self._definitions:
            name = self._definitions[body] = f"t{len(self._definitions)}"
            self._degrees[name] = degree if exact else 1
            self._define(name, term.sort, body, 1 + sum(self._sizes.get(word, 0) for word in _WORD.findall(body)))
            if exact is None:
                self._uninterpreted.append(term)
                if term.op in _AXIOMS:
                    self._lines.append(f"(assert {_AXIOMS[term.op].format(*args, r=name)})")
        self._names[term] = self._definitions[body]

    def _define(self, name: str, sort: Sort, body: str, tree_size: int) -> None:
        if sort in _LINKS and tree_size > MAX_TREE_SIZE:
            self._lines += [f"(declare-const {name} {_SORTS[sort]})", f"(assert {_LINKS[sort].format(name, body)})"]
            self._sizes[name] = 1
        else:
            self._lines.append(f"(define-fun {name} () {_SORTS[sort]} {body})")
            self._sizes[name] = min(tree_size, MAX_TREE_SIZE)

    def _call(self, term: Term, args: list[str]) -> str:
        sorts = [_SORTS[arg.sort] for arg in term.args]
        function = "_".join(["python", term.op, *sorts])
        self._declare(f"(declare-fun {function} ({' '.join(sorts)}) {_SORTS[term.sort]})")
        return f"({function} {' '.join(args)})"

    def _literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, int):
            digits = str(Decimal(abs(value)))  # `str` alone refuses very long integers
            return f"(- {digits})" if value < 0 else digits
        name = f"|double {value.hex()}|"
        self._declare(f"(declare-const {name} Double)")
        return name

    def _declare(self, declaration: str) -> None:
        if declaration not in self._declared:
            self._declared.add(declaration)
            self._lines.append(declaration)


def _degree(term: Term, degrees: list[int]) -> int:
    if term.op == "pow" and term.args[1].op == "const":
        return max(degrees[0], 1) * max(term.args[1].value, 0)
    if term.op in ("floordiv", "mod"):
        return 1
    return sum(degrees) if term.op == "mul" else max(degrees)


def _exact(term: Term, args: list[str]) -> str | None:
    """One step in z3's own operations, if it has them. Where the step is undefined, any value will do."""
    op, first, last = term.op, term.args[0], term.args[-1]
    if op in _LOGICAL:
        return f"({_LOGICAL[op]} {' '.join(args)})"
    if op == "isfinite" and first.op in ("float", "truediv", "negative_pow") and first.args[0].sort == "int":
        return "true"  # these raise rather than overflow
    sorts = {arg.sort for arg in term.args}
    if sorts != {"int"} and not (sorts == {"bool"} and op in ("eq", "ne")):
        return None
    if op == "in":
        return f"(or false {' '.join(f'(= {args[0]} {option})' for option in args[1:])})"
    if op == "pow" and last.op == "const":
        return f"(* 1 1 {' '.join([args[0]] * max(last.value, 0))})"
    if op in ("floordiv", "mod") and last.op == "const" and last.value > 0:
        return f"({op.removeprefix('floor')} {args[0]} {args[1]})"
    return ARITHMETIC[op].format(*args) if op in ARITHMETIC else None

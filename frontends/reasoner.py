"""Questions about integer expressions, asked one at a time as assumptions accumulate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

from ..guards import InputError, Symbol, Trace
from ..guards.identifiers import python_spelling, safe_names
from ..guards.syntax import values
from ..guards.syntax.parser import parse_expression, parse_value
from ..guards.syntax.values import Mixed
from ..solver import Entailment, Solver, Term, symbol, to_python
from ..solver.terms.term import postorder
from .json_trace import declarations
from .sympy.reader import Expression, SympyReader, assumed_range
from .sympy.writer import to_sympy
from .text_trace import Range, symbol_resolver

Kind = TypeVar("Kind")  # Python-syntax text, a SymPy expression or a Term


class Reasoner:
    """Takes Python-syntax text, SymPy expressions and terms. Symbols that are not declared are non-negative.

    >>> reasoner = Reasoner({"n": {"min": 1, "max": 4096}})
    >>> reasoner.assume("n % 8 == 0")
    >>> reasoner.entails("n >= 8").verdict
    'implied'
    """

    def __init__(
        self, symbols: Mapping[str, Any] | None = None, *, trace: Trace | None = None, z3: bool = True
    ) -> None:
        """`symbols` is as in a JSON trace. With a `trace`, its symbols are declared and its assertions assumed."""
        self._solver = Solver(z3=z3)
        self._terms: dict[str, Term] = {}  # by the solver's name
        self._names: dict[str, str] = {}  # from the user's spelling to the solver's name
        self._spellings: dict[str, str] = {}  # back, where they differ
        self._sympy_symbols: dict[str, Expression] = {}
        self._sympy = SympyReader(self._sympy_symbol)
        self._visited: set[Term] = set()
        self._in_trace = symbol_resolver(trace.symbols if trace else {})
        if trace is not None:
            self._start_from(trace)
        for label, path, bounds, _ in declarations(symbols or {}):
            if python_spelling(label) in self._names or self._in_trace(label) is not None:
                raise InputError("this symbol is already declared; narrow it with assume", path=path)
            self._declare(label, bounds or (0, None))

    def assume(self, condition: str | Term | Expression) -> None:
        self._solver.assume(self._condition(condition))

    def entails(self, claim: str | Term | Expression) -> Entailment:
        """Whether the claim holds wherever the assumptions do. A counterexample has been checked by evaluation."""
        answer = self._solver.entails(self._condition(claim))
        if answer.counterexample is None:
            return answer
        point = {self._spellings.get(name, name): value for name, value in answer.counterexample.items()}
        return replace(answer, counterexample=point)

    def simplify(self, expression: Kind) -> Kind:
        """An expression of the same kind, equal to this one wherever the assumptions hold and it is defined."""
        value = self._value(expression)
        if isinstance(value, Mixed):
            parts = (value.integer, value.is_int, value.floating)
            return cast(Kind, "({}) if ({}) else ({})".format(*(self._text(part) for part in parts)))
        if isinstance(expression, str):
            return cast(Kind, self._text(value))
        term = self._solver.simplify(value)
        return cast(Kind, term if isinstance(expression, Term) else to_sympy(term, self._sympy_symbols))

    def bounds(self, expression: str | Term | Expression) -> Range:
        """Inclusive bounds on an integer expression, not always the tightest. None is unbounded."""
        value = self._value(expression)
        if isinstance(value, Mixed):
            raise InputError("expected an integer, but this can be a float; round it with int()")
        return self._solver.bounds(values.to_index(value))

    def _text(self, term: Term) -> str:
        spellings = {name: spelling for name, spelling in self._spellings.items() if spelling.isidentifier()}
        return to_python(self._solver.simplify(term), spellings)

    def _condition(self, condition: Any) -> Term:
        if isinstance(condition, str):
            return parse_expression(condition, self._resolve, sort="bool")
        return values.truth(self._value(condition))

    def _value(self, expression: Any) -> values.Value:
        if isinstance(expression, Term):
            for term in postorder((expression,), self._visited):
                self._visited.add(term)
                if term.op == "symbol" and term.value not in self._terms:
                    self._add(Symbol(term.value, 0))
            return expression
        if not isinstance(expression, str):
            return self._sympy.term(expression)
        value = parse_value(expression, self._resolve)
        if isinstance(value, Mixed):  # such as `2 ** n`, which the assumptions may show to be an integer
            is_int = self._solver.simplify(value.is_int)
            if is_int.op == "const":
                return value.integer if is_int.value else value.floating
        return value

    def _resolve(self, reference: str) -> Term | None:
        if reference in self._names:
            return self._terms[self._names[reference]]
        known = self._in_trace(reference)
        return self._declare(reference, (0, None)) if known is None and reference.isidentifier() else known

    def _sympy_symbol(self, node: Expression) -> Term:
        low, high = assumed_range(node)
        known = self._terms.get(self._names.get(python_spelling(node.name), ""), self._in_trace(node.name))
        term = self._declare(node.name, (0 if high is None else None, None)) if known is None else known
        self._restrict(term, low, high)
        self._sympy_symbols[term.value] = node
        return term

    def _start_from(self, trace: Trace) -> None:
        for declared in trace.symbols.values():
            self._add(declared)
        for assertion in trace.assertions:
            self._solver.assume(assertion.term)

    def _declare(self, spelling: str, domain: Range) -> Term:
        name = safe_names([spelling], in_use=self._terms)[spelling]
        return self._add(Symbol(name, *domain), spelling)

    def _add(self, declared: Symbol, spelling: str | None = None) -> Term:
        self._terms[declared.name] = term = symbol(declared.name)
        self._names[python_spelling(spelling or declared.name)] = declared.name
        if spelling not in (None, declared.name):
            self._spellings[declared.name] = spelling
        self._restrict(term, declared.min, declared.max)
        return term

    def _restrict(self, term: Term, low: int | None, high: int | None) -> None:
        if low is not None:
            self._solver.assume(term >= low)
        if high is not None:
            self._solver.assume(term <= high)

"""What holds of every request that the guards admit and whose axes of one name are equal."""

from ....solver import Solver, Term, eq
from ..symbolic.arithmetic import same
from ..symbolic.scope import Scope


class Facts:
    def __init__(self, equations: list[Term]) -> None:
        self._equations = equations
        self._solvers: dict[Scope, Solver] = {}
        self._simplified: dict[tuple[Scope, Term], Term] = {}

    def solver(self, scope: Scope) -> Solver:
        if scope not in self._solvers:
            solver = self._solvers[scope] = scope.solver.copy()
            for equation in self._equations:
                solver.assume(equation)
        return self._solvers[scope]

    def simplify(self, scope: Scope, term: Term) -> Term:
        if term.op == "const":
            return term
        key = (scope, scope.pool.share(term))
        if key not in self._simplified:
            self._simplified[key] = self.solver(scope).simplify(term)
        return self._simplified[key]

    def hold(self, scope: Scope, condition: Term) -> bool:
        simple = self.simplify(scope, condition)
        return simple.op == "const" and bool(simple.value)

    def equal(self, scope: Scope, a: Term, b: Term) -> bool:
        return same(a, b) or self.hold(scope, eq(a, b))

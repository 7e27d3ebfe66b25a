"""Puts the differences of a default session on record: as assumptions, or as doubts where they are lifted."""

from collections.abc import Callable, Iterable

import onnx

from ....guards import Trace
from ....guards.conditions import total
from ....guards.trace import Premise, assumed_origin
from ....solver import FALSE, TRUE, Term, and_, not_, or_
from ..frame import Model
from ..inputs import Inputs
from ..steps import Flow
from ..symbolic.scope import NAMED_DIMS, Scope
from ..symbolic.unknowns import Kind
from .beliefs import Beliefs
from .buffers import Buffers
from .empty_tensors import empty_hazards
from .facts import Facts
from .fusions import Fusions
from .hazard import Effect, Hazard
from .rewritten import sure_to_fail, with_inferred_sizes
from .shortcuts import INFERS, Shortcuts

FUSABLE = Premise("fusable", TRUE, "onnxruntime's optimized kernels fail outside it; --as-written lifts it")
_MAX_READ_TWICE = 3000  # nodes
_UNFUSED = "unfused"
_AS_WRITTEN = "as-written"
_UNEQUAL = "axes of one name differ, and a default session trusts them not to"


class Safeguards:
    def __init__(self, trace: Trace, scope: Scope, inputs: Inputs, as_written: bool) -> None:
        self._trace, self._scope, self._inputs, self._as_written = trace, scope, inputs, as_written
        careless = inputs.names.careless_equations(each.term for each in scope.requirements)
        self._equations = [*inputs.names.equations().values(), *careless]
        self.facts = Facts(self._equations)
        self._doubts: dict[tuple[bool, str], tuple[str, dict[Term, None]]] = {}

    def apply(self, proto: onnx.ModelProto, model: Model, read: Callable[[onnx.ModelProto], Trace] | None) -> None:
        """After the whole graph is read, so that a request that breaks the model's own rules fails for certain."""
        flow, facts, names_equal = Flow(model.steps), self.facts, and_(*self._equations)
        beliefs = Beliefs(proto, self._inputs.values, self._inputs.names, model.declarations, flow, facts)
        buffers, shortcuts = Buffers(flow, beliefs, facts), Shortcuts(flow, beliefs)
        clashes = [hazard for hazard in buffers.clashes() if not facts.hold(hazard.scope, hazard.safe)]
        hazards = [
            *Fusions(flow, beliefs, facts, names_equal).hazards(),
            *shortcuts.hazards(),
            *buffers.wrong_sizes(),
            *clashes,
            *empty_hazards(flow, facts, self._inputs.caches),
        ]
        self._name(self._equations)
        if clashes and not self._as_written:
            for equation in buffers.stretched_namesakes(self._inputs.names.is_trusted):
                if not self._scope.pool.mentioned(equation) and self._scope.known(equation) is None:
                    self._scope.assume(NAMED_DIMS, equation, "")
        for hazard in hazards:
            if hazard.effect is Effect.MAY_RUN:
                self._doubt_refusals(hazard)
            elif not facts.hold(hazard.scope, hazard.safe) and not facts.hold(self._scope, hazard.safe):
                self._prevent(hazard)
        fails_anyway = FALSE
        if read and shortcuts.targets and (True, INFERS) in self._doubts and len(flow.steps) <= _MAX_READ_TWICE:
            fails_anyway = sure_to_fail(read(with_inferred_sizes(proto, shortcuts.targets)))
        self._record_doubts(fails_anyway)

    def _name(self, equations: Iterable[Term]) -> None:
        open_ = [equation for equation in equations if not self._scope.known(equation)]
        if self._as_written and open_:
            self._trace.presume(Premise(NAMED_DIMS.assumption, and_(*open_), _UNEQUAL, False, False))
        for equation in () if self._as_written else open_:
            if self._scope.known(equation) is None:  # otherwise the names are wrong, or already enforced
                self._scope.assume(NAMED_DIMS, equation, "")
            elif not self._scope.known(equation):
                self._trace.presume(Premise(_AS_WRITTEN, FALSE, _UNEQUAL, False, False))

    def _prevent(self, hazard: Hazard) -> None:
        scope, pool = self._scope, self._scope.pool
        safe = or_(*map(not_, hazard.scope.path), hazard.safe)
        is_stated = not any(each.varies or each.kind is not Kind.DATA for each in pool.mentioned(safe))
        if hazard.effect is Effect.FAILS and not self._as_written and is_stated and scope.known(safe) is not False:
            scope.assume(FUSABLE, safe, hazard.node)
        elif not pool.mentioned(hazard.safe) or hazard.effect is Effect.FAILS:
            self._doubt(hazard)

    def _doubt_refusals(self, hazard: Hazard) -> None:
        if not self._scope.pool.mentioned(hazard.safe):
            self._doubt(hazard)
            return
        # A premise cannot speak of values, but a check that is left to them can be called ours.
        scope = self._scope
        for number, each in enumerate(scope.requirements):
            if each.name == hazard.node and scope.pool.mentioned(each.term):
                scope.requirements[number] = each._replace(name=assumed_origin(_UNFUSED, hazard.node))
                scope.findings.premises[_UNFUSED] = Premise(_UNFUSED, TRUE, f"a default session {hazard.reason}")

    def _doubt(self, hazard: Hazard) -> None:
        mentioned = self._scope.pool.mentioned
        elsewhere = [not_(case) for case in hazard.scope.path if not mentioned(case)]
        safe = total(or_(*elsewhere, FALSE if mentioned(hazard.safe) else hazard.safe))
        of_refusals = hazard.effect is Effect.MAY_RUN
        if not of_refusals:
            safe = self._scope.simplify(safe)
        if safe is not TRUE:
            _, conditions = self._doubts.setdefault((of_refusals, hazard.reason), (hazard.node, {}))
            conditions[self._scope.pool.share(safe)] = None

    def _record_doubts(self, fails_anyway: Term) -> None:
        for (of_refusals, reason), (node, conditions) in self._doubts.items():
            remark = f"at {node[:200]}{' or later' * (len(conditions) > 1)}, a default session {reason}"
            # One of refusals narrows nothing, so it is not among the assumptions.
            name = _UNFUSED if of_refusals else _AS_WRITTEN
            safe = or_(and_(*conditions), fails_anyway if of_refusals else FALSE)
            self._trace.premises.append(Premise(name, safe, remark, of_refusals, of_refusals))

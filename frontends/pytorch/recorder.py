"""Records a module's raw trace on fake tensors, and writes it with one definition for each operation."""

import copy
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils import _pytree as pytree

from ...guards import InputError
from ...guards.exports.smtlib import ON_INTEGERS, literal
from ...guards.identifiers import fresh_name
from ...solver import Point, Solver, Term, and_, const, eq, evaluate, not_, symbol
from ...solver.terms.term import postorder, rebuild, substitute
from ..sympy.reader import SympyReader

_FLOAT_OPERAND_LIMIT = 2**31
_SPELLINGS = ON_INTEGERS | {"pow": "(^ {0} {1})", "isqrt": "(to_int (^ {0} 0.5))"}


class _RecordingShapeEnv(ShapeEnv):
    """Notes each question with its answer, including those that PyTorch goes on to find redundant."""

    def __init__(self) -> None:
        super().__init__(specialize_zero_one=False, duck_shape=False)
        self.answers: list[tuple[Any, Any]] = []

    def evaluate_sym_node(self, sym_node: Any, *args: Any, **kwargs: Any) -> Any:
        question = sym_node.expr
        answer = super().evaluate_sym_node(sym_node, *args, **kwargs)
        self.answers.append((question, answer))
        return answer

    def guard_or_defer_runtime_assert(  # pyright: ignore[reportIncompatibleVariableOverride]
        self, orig_expr: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self.answers.append((orig_expr, True))
        return super().guard_or_defer_runtime_assert(orig_expr, *args, **kwargs)


def record(module: Any, inputs: Mapping[str, Any]) -> str:
    if not callable(module) or not isinstance(inputs, Mapping):
        raise InputError("expected a module and {argument name: example tensor}")
    environment = _RecordingShapeEnv()
    example: Point = {}
    symbols: dict[Any, Term] = {}
    taken: set[str] = set()

    def symbolic(name: str, value: int) -> Any:
        if value < 1:
            raise InputError(f"{name} is 0 in the example, and PyTorch reasons about positive sizes and strides only")
        node = environment.create_symbol(value, ConstantSource(name), DimDynamic.DYNAMIC)
        example[name], symbols[node] = value, symbol(name)
        return environment.create_symintnode(node, hint=value)

    def fake(path: Any, tensor: Any) -> Any:
        if not isinstance(tensor, torch.Tensor):
            return tensor
        taken.add(name := fresh_name("_".join(str(key).strip("[].'") for key in path), taken))
        sizes = [symbolic(f"{name}_size{axis}", size) for axis, size in enumerate(tensor.shape)]
        strides = [symbolic(f"{name}_stride{axis}", stride) for axis, stride in enumerate(tensor.stride())]
        return torch.empty_strided(sizes, strides, dtype=tensor.dtype, device=tensor.device)

    module = copy.deepcopy(module)  # it may cache what it is given
    with FakeTensorMode(shape_env=environment, allow_non_fake_inputs=True), enable_python_dispatcher(), torch.no_grad():
        result = module(**pytree.tree_map_with_path(fake, dict(inputs)))
    script = _Script(example, symbols)
    # A few guards are added without a question.
    for question, answer in [*environment.answers, *((guard.expr, True) for guard in environment.guards)]:
        script.add_answer(question, answer)
    for number, tensor in enumerate(leaf for leaf in pytree.tree_leaves(result) if isinstance(leaf, torch.Tensor)):
        script.add_output(f"output{number}", tensor)
    return "\n".join([f"; Traced by PyTorch {torch.__version__}.", *script.lines, "(check-sat)", ""])


class _Script:
    def __init__(self, example: Point, symbols: dict[Any, Term]) -> None:
        self.lines: list[str] = []
        self._example, self._symbols = example, symbols
        self._reader = SympyReader(symbols.__getitem__)
        self._integral: dict[Term, Term] = {}
        self._words: dict[Term, str] = {}
        self._defined: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        for name, value in example.items():
            self.lines += [f"(declare-const {name} Int)", f"(set-info :example-{name} {value})"]
        for term in symbols.values():  # PyTorch takes them to be positive, so it answers questions about 0 unasked
            self._assert(term >= 1)

    def add_answer(self, question: Any, answer: Any) -> None:
        if not self._is_about_inputs(question):
            self.lines.append("; A condition on a data-dependent size is left out.")
            return
        term = self._reader.term(question)
        if term.op != "const":
            value = int(answer) if term.sort == "int" else float(answer) if term.sort == "float" else None
            self._assert(eq(term, value) if value is not None else term if answer else not_(term))

    def add_output(self, name: str, tensor: torch.Tensor) -> None:
        parts = {"size": tuple(tensor.shape), "stride": tensor.stride()}
        layout = {
            f"{name}_{kind}{axis}": number.node.expr if isinstance(number, torch.SymInt) else number
            for kind, numbers in parts.items()
            for axis, number in enumerate(numbers)
        }
        if not all(map(self._is_about_inputs, layout.values())):
            self.lines.append(f"; The shape of {name} depends on data.")
            return
        for part, number in layout.items():
            word = self._word(self._without_floats(self._reader.term(number)))
            self.lines.append(f"(define-fun {part} () Int {word})")

    def _is_about_inputs(self, expression: Any) -> bool:
        return getattr(expression, "free_symbols", set()) <= self._symbols.keys()

    def _assert(self, term: Term) -> None:
        word = self._word(self._without_floats(term))
        self.lines.append(f"(assert {word})")

    def _without_floats(self, root: Term) -> Term:
        for term in postorder((root,), self._integral):
            rebuilt = rebuild(term, (self._integral[arg] for arg in term.args))
            is_border = rebuilt.sort != "float" and any(arg.sort == "float" for arg in rebuilt.args)
            self._integral[term] = self._lowered(rebuilt) if is_border else rebuilt
        return self._integral[root]

    def _lowered(self, border: Term) -> Term:
        """SMT-LIB's reals do not round, so a float step is written only where it provably is integer arithmetic."""
        steps = [term for term in postorder((border,)) if term is border or term.sort == "float"]
        operands = list(dict.fromkeys(a for step in steps for a in step.args if a.sort == "int" and a.op != "const"))
        names = {operand: symbol(f"operand{number}") for number, operand in enumerate(operands)}
        values = [int(evaluate(operand, self._example) or 0) for operand in operands]
        general = names.copy()
        for step in steps:
            general[step] = rebuild(step, (general.get(arg, arg) for arg in step.args))
        solver = Solver(z3=False)
        for name in names.values():
            solver.assume(and_(name >= 0, name < _FLOAT_OPERAND_LIMIT))
        lowered = solver.simplify(general[border])
        is_exact = all(term.sort != "float" for term in postorder((lowered,)))
        if is_exact and all(0 <= value < _FLOAT_OPERAND_LIMIT for value in values):
            self.lines.append("; Within these bounds, the next float step is integer arithmetic.")
            for operand in operands:
                self._assert(and_(operand >= 0, operand < _FLOAT_OPERAND_LIMIT))
            return substitute([lowered], {name.value: operand for operand, name in names.items()})[0]
        self.lines.append("; A float step has no exact form here, so its operands keep their values.")
        for operand, value in zip(operands, values, strict=True):
            self._assert(eq(operand, value))
        return const(evaluate(border, self._example) or (False if border.sort == "bool" else 0))

    def _word(self, root: Term) -> str:
        for term in postorder((root,), self._words):
            if not term.args:
                self._words[term] = term.value if term.op == "symbol" else literal(term.value)
                continue
            args, last = [self._words[arg] for arg in term.args], term.args[-1]
            if term.op in ("floordiv", "mod") and last.op == "const" and last.value > 0:
                body = f"({term.op.removeprefix('floor')} {args[0]} {args[1]})"
            elif term.op == "in":
                body = f"(or {' '.join(f'(= {args[0]} {option})' for option in args[1:])})"
            else:
                body = _SPELLINGS[term.op].format(*args) if term.op in _SPELLINGS else f"({term.op} {' '.join(args)})"
            if body not in self._defined:
                self._counts[term.op] += 1
                self._defined[body] = name = f"{term.op}_{self._counts[term.op]}"
                self.lines.append(f"(define-fun {name} () {term.sort.title()} {body})")
            self._words[term] = self._defined[body]
        return self._words[root]

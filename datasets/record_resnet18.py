"""Records `resnet18.smt2`: every condition on its input's layout that PyTorch tests while it runs a ResNet-18.

    python -m shapegate.datasets.record_resnet18 > datasets/resnet18.smt2

It needs the `torch` extra. The network runs on fake tensors, so it has no weights and computes nothing.
"""

from collections import Counter
from typing import Any

import torch
from torch import nn
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from ..frontends import from_sympy
from ..solver import Term, eq, not_, symbol
from ..solver.terms import postorder

EXAMPLE = {
    **{f"x_size{axis}": size for axis, size in enumerate((8, 3, 224, 224))},
    **{f"x_stride{axis}": stride for axis, stride in enumerate((3 * 224 * 224, 224 * 224, 224, 1))},
}
_SPELLINGS = {
    "add": "+", "sub": "-", "mul": "*", "floordiv": "div", "mod": "mod", "min": "min2", "max": "max2", "eq": "=",
    "ne": "distinct", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "not": "not", "and": "and", "or": "or",
}  # fmt: skip


class Block(nn.Module):
    def __init__(self, channels_in: int, channels: int, stride: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            *_convolution(channels_in, channels, 3, stride), nn.ReLU(), *_convolution(channels, channels, 3, 1)
        )
        self.shortcut = nn.Sequential(*_convolution(channels_in, channels, 1, stride) if stride > 1 else ())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.main(x) + self.shortcut(x))


def _convolution(channels_in: int, channels: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(channels_in, channels, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(channels)]


def resnet18() -> nn.Module:
    """The 18-layer network of He et al., "Deep Residual Learning for Image Recognition" (2015)."""
    layers = [*_convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for channels_in, channels in ((64, 64), (64, 128), (128, 256), (256, 512)):
        layers += [Block(channels_in, channels, channels // channels_in), Block(channels, channels, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)).eval()


class RecordingShapeEnv(ShapeEnv):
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


def record() -> tuple[list[Term], dict[str, Term]]:
    """The assertions and the output's layout."""
    environment = RecordingShapeEnv()
    symbols, layout = {}, []
    for name, value in EXAMPLE.items():
        node = environment.create_symbol(value, ConstantSource(name), DimDynamic.DYNAMIC)
        symbols[node] = symbol(name)
        layout.append(environment.create_symintnode(node, hint=value))
    with FakeTensorMode(shape_env=environment), torch.no_grad():
        output = resnet18()(torch.empty_strided(layout[:4], layout[4:]))

    def convert(value: Any) -> Term:
        return from_sympy(value.node.expr if isinstance(value, torch.SymInt) else value, symbols.__getitem__)

    # PyTorch takes its symbols to be positive, so it answers questions about 0 without asking.
    assertions = [term >= 1 for term in symbols.values()]
    for question, answer in environment.answers:
        term = convert(question)
        if term.op != "const":
            assertions.append(eq(term, int(answer)) if term.sort == "int" else term if answer else not_(term))
    outputs = {f"output0_size{axis}": convert(size) for axis, size in enumerate(output.shape)}
    outputs |= {f"output0_stride{axis}": convert(stride) for axis, stride in enumerate(output.stride())}
    return assertions, outputs


def to_smtlib(assertions: list[Term], outputs: dict[str, Term]) -> str:
    """One definition for each distinct operation, as a tracer writes them."""
    lines = [
        f"; ResNet-18 in evaluation mode, traced by PyTorch {torch.__version__} with record_resnet18.py.",
        "(define-fun min2 ((a Int) (b Int)) Int (ite (< a b) a b))",
        "(define-fun max2 ((a Int) (b Int)) Int (ite (> a b) a b))",
    ]
    for name, value in EXAMPLE.items():
        lines += [f"(declare-const {name} Int)", f"(set-info :example-{name} {value})"]
    words: dict[Term, str] = {}
    defined: dict[str, str] = {}
    counts: Counter[str] = Counter()

    def word(root: Term) -> str:
        for term in postorder((root,), words):
            if not term.args:
                words[term] = f"(- {-term.value})" if term.op == "const" and term.value < 0 else str(term.value).lower()
                continue
            if term.op in ("floordiv", "mod") and not (term.args[1].op == "const" and term.args[1].value > 0):
                raise ValueError(f"SMT-LIB's division differs from Python's in {term}")
            body = f"({_SPELLINGS[term.op]} {' '.join(words[arg] for arg in term.args)})"
            if body not in defined:
                counts[term.op] += 1
                defined[body] = f"{term.op}_{counts[term.op]}"
                lines.append(f"(define-fun {defined[body]} () {term.sort.title()} {body})")
            words[term] = defined[body]
        return words[root]

    for assertion in assertions:
        lines.append(f"(assert {word(assertion)})")
    for name, term in outputs.items():
        lines.append(f"(define-fun {name} () Int {word(term)})")
    return "\n".join([*lines, "(check-sat)"])


if __name__ == "__main__":
    print(to_smtlib(*record()))

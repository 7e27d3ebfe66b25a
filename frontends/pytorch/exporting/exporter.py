"""From a module to an export: explore it, see what PyTorch's own trace demands, and declare what both allow."""

import contextlib
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from ....guards import InputError
from ....guards.conditions import fails
from ....guards.contracts import Contract
from ....guards.contracts.check.codegen import code_names
from ....guards.contracts.space import Rule
from ....guards.exports.axis_ranges import Axis, Outline, stated
from ....guards.exports.torch_shapes import Dims, limits
from ....solver import Point, Solver, Term, and_, holds, or_, symbol
from ....solver.terms.term import symbols_of
from ..concolic.path import assuming
from ..concolic.subject import Axes, Failure, Subject
from ..concolic.traced_run import quietly
from ..exploring import Exploration, Progress, explore
from .comparison import Comparison, Mismatch, edge_points
from .holders import register_holders
from .limits import contract_of, module_rules, program_rules
from .recipe import Recipe

DEFAULT_BUDGET = 60.0
_GUARDED = "torch.export follows one path, and guards it"


class ExportError(InputError):
    """torch.export takes the module with no `dynamic_shapes` at all."""


class Loss(NamedTuple):
    """The module runs on shapes that break this rule, but the export is not for them."""

    rule: str
    example: dict[str, list[int]]
    reason: str


@dataclass(frozen=True)
class Exported:
    program: torch.export.ExportedProgram
    dynamic_shapes: dict[str, Any]
    code: str  # defines `dynamic_shapes`, and `export(model, inputs)`
    contract: Contract  # of the shapes that the export keeps
    lost: list[Loss]
    compared: int  # shapes at which the program was run beside the module
    disagreements: list[str]  # kept shapes at which the program does not give the module's result
    exploration: Exploration


def export_module(
    module: torch.nn.Module,
    examples: Mapping[str, Any],
    *,
    dynamic: Axes | None = None,
    max_dim: int | None = None,
    assume: Iterable[str] = (),
    budget: float = DEFAULT_BUDGET,
    on_progress: Callable[[Progress], None] | None = None,
    explored: Exploration | None = None,
) -> Exported:
    """Exports `module(**examples)` for as many of its valid shapes as PyTorch allows. The options are `explore`'s.

    If that has been called with the same `dynamic`, `explored` saves doing it again.
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"torch.export takes a torch.nn.Module, not a {type(module).__name__}")
    found = explored or explore(
        module, examples, dynamic=dynamic, max_dim=max_dim, assume=assume, budget=budget, on_progress=on_progress
    )
    with quietly():
        return _Exporter(Subject(module, examples, dynamic), found).export()


class _Exporter:
    def __init__(self, subject: Subject, found: Exploration) -> None:
        self._subject, self._found = subject, found
        self._valid = module_rules(found.contract)
        self._comparison = Comparison(subject)

    def export(self) -> Exported:
        subject = self._subject
        with torch.no_grad():
            result = subject.fresh_module()(**subject.arguments(subject.tensors_at(subject.example)))
        has_holders = register_holders([subject.examples, result])
        axes = Outline(contract_of(subject, subject.example, {"the module": self._valid}), {}, True).axes
        varying = {name: axis for name, axis in axes.items() if axis.root and name in subject.example}
        as_given: list[str] = []  # sizes that PyTorch fixes at any value, so the example's own is the one to keep
        while True:
            example = self._example(varying, as_given)
            recipe = Recipe(subject, example, has_holders, dict.fromkeys(varying, "Dim.AUTO"))
            recipe, first = self._first(recipe, varying)
            rules = {"the module": self._valid, _GUARDED: program_rules(first[0], subject)}
            solver, moved = self._solver(rules), [name for name in example if example[name] != subject.example[name]]
            fixed = [name for name in moved if solver.entails(symbol(name) == example[name]).verdict == "implied"]
            if not fixed:
                break
            as_given += fixed

        roots = [name for name, axis in varying.items() if axis.root and axis.root.variable == name]
        points = list(edge_points(subject, example, solver, roots))
        mismatches = list(self._comparison.mismatches(first[0], points))
        for mismatch in mismatches:
            self._leave_out(mismatch, rules, roots)
        contract = contract_of(subject, example, rules)
        points = [point for point in points if contract.admits(subject.shapes_at(point))]

        recipe, (program, shapes) = self._declared(recipe, Outline(contract, {}, True)) or (recipe, first)
        if program is not first[0]:
            mismatches = self._comparison.mismatches(program, points)
        wrong = [f"{subject.describe(at)}: {what}" for at, what in mismatches if at in points]
        lost = list(self._losses(contract, example))
        return Exported(program, shapes, recipe.code, contract, lost, self._comparison.count, wrong, self._found)

    def _solver(self, rules: Mapping[str, list[Term]]) -> Solver:
        sizes = (symbol(name) >= 0 for name in self._subject.example)
        return assuming(Solver(), *sizes, *(term for terms in rules.values() for term in terms))

    def _example(self, varying: Mapping[str, Axis], as_given: Iterable[str]) -> Point:
        """The nearest valid one in which nothing that varies is 0 or 1, inside the module either."""
        contract, given = self._found.contract, self._subject.example
        solver = self._solver({"": [*self._valid, *(symbol(name) == given[name] for name in as_given)]})
        dims = Dims(varying, {name: name for name in varying})
        floors = [symbol(name) >= dims.least_example(name) for name in varying]
        floors += [symbol(name) >= least for name in varying if (least := contract.symbols[name].no_ones_from)]
        for floor in floors:
            if solver.find(floor, near=given).point is not None:
                solver.assume(floor)
        point = solver.find(near=given).point or given
        point = {name: point[name] for name in given}
        return given if point == given or isinstance(self._subject.run(point), Failure) else point

    def _first(self, recipe: Recipe, varying: Mapping[str, Axis]) -> tuple[Recipe, tuple[Any, Any]]:
        """With every size left to PyTorch; or else with as many as it takes."""
        made = _attempt(recipe)
        if isinstance(made, Failure) and "DataDependent" in made.message:
            made = _attempt(recipe := replace(recipe, is_assisted=True))
        if not isinstance(made, Failure):
            return recipe, made
        if isinstance(made := _attempt(recipe := replace(recipe, hints={})), Failure):
            raise ExportError(f"torch.export fails on this module, even with static shapes: {made}")
        for root in dict.fromkeys(axis.root for axis in varying.values()):
            more = {name: "Dim.AUTO" for name, axis in varying.items() if axis.root == root}
            if not isinstance(wider := _attempt(trial := replace(recipe, hints={**recipe.hints, **more})), Failure):
                recipe, made = trial, wider
        return recipe, made

    def _leave_out(self, mismatch: Mismatch, rules: dict[str, list[Term]], roots: list[str]) -> None:
        """A size of 0 or 1 may take a path that tracing never saw."""
        point = mismatch.point
        small = [symbol(name) > point[name] for name in roots if point[name] < 2]
        if small and holds(and_(*(term for terms in rules.values() for term in terms)), point):
            rules.setdefault(f"there {mismatch.what}", []).append(or_(*small))

    def _declared(self, recipe: Recipe, outline: Outline) -> tuple[Recipe, tuple[Any, Any]] | None:
        """Named `Dim`s where they lose nothing and PyTorch can prove its guards of them. Hints take the rest.

        They also take a step that the module does not need, since the program would not check a declared one.
        """
        axes = {name: axis for name, axis in outline.axes.items() if axis.root and name in recipe.hints}
        box = self._solver({"": stated(outline.axes)})
        guarded = [rule.term for rule in outline.contract.guards if _is_guarded(rule) or rule.term.op == "eq"]
        loose = symbols_of(*(term for term in guarded if box.entails(term).verdict != "implied"))
        valid = self._solver({"": self._valid})
        steps = [term for term in Dims(axes, code_names(outline.space)).unchecked() if term.op == "eq"]
        loose += symbols_of(*(term for term in steps if valid.entails(term).verdict != "implied"))
        hinted = {axes[name].root for name in loose if name in axes}
        while True:
            dims = Dims(
                {name: axis for name, axis in axes.items() if axis.root not in hinted}, code_names(outline.space)
            )
            hints = {name: _hint(axis) for name, axis in axes.items() if axis.root in hinted}
            if not isinstance(made := _attempt(trial := replace(recipe, hints=hints, dims=dims)), Failure):
                return trial, made
            if not dims.names:
                return None
            blamed = {root.variable for root, name in dims.names.items() if name in re.findall(r"\w+", made.message)}
            hinted |= {
                axis.root for axis in axes.values() if axis.root and (not blamed or axis.root.variable in blamed)
            }

    def _losses(self, kept: Contract, example: Point) -> Iterator[Loss]:
        valid = self._solver({"": self._found.contract.space.conditions})
        for rule in kept.guards:
            if _is_guarded(rule) and (point := valid.find(fails(rule.term), near=example).point) is not None:
                reason = next(origin.name for origin in rule.origins if origin.name != "the module")
                yield Loss(kept.space.text(rule.term), self._subject.shapes_at(point), reason)


def _is_guarded(rule: Rule) -> bool:
    return any(origin.name != "the module" for origin in rule.origins)


def _hint(axis: Axis) -> str:
    root, step, offset = axis
    assert root is not None
    return f"Dim.AUTO({limits(step * root.low + offset, root.high and step * root.high + offset)})"


def _attempt(recipe: Recipe) -> tuple[Any, Any] | Failure:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # a failed export prints its graph
            return recipe.run()
    except Exception as error:
        return Failure.of(error)

"""One contract for a pipeline or an ensemble, from those of its stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....solver import ne
from ...errors import InputError, MismatchError
from ...minimizer import UNUSED_EXAMPLE
from ...slots import Slot, shown_name
from ..builder import NoValidInputError, make_contract
from ..check.codegen import data_dependent
from ..check.verdict import request_text
from ..contract import Contract
from .finder import Finder
from .pipeline import Pipeline


def compose(
    stages: Sequence[Contract] | Mapping[str, Contract],
    connect: Iterable[tuple[str, str]] = (),
    declare: Mapping[str, Any] | None = None,
    *,
    z3: bool = True,
) -> Contract:
    """The contract of running the stages in order. Each one's requirements become guards on the pipeline's inputs.

    An input is fed by the earlier output that `connect` pairs it with, as (output, input), or else by one of its name.
    A stage with one input and nothing connected takes the only output of the stage before, if no other stage does.
    Other inputs are the pipeline's, and stages share those of one name; a pair may start with such an input too.
    `declare` states the pipeline's outputs, with None for a size that varies.
    """
    named = stages if isinstance(stages, Mapping) else {f"stage {n}": stage for n, stage in enumerate(stages, 1)}
    if len(named) < 2:
        raise InputError("a pipeline needs at least two contracts")
    pipeline, unused = Pipeline(), list(connect)
    shares: list[tuple[str, str]] = []  # a pair that starts with an input holds for every later stage
    for number, (name, stage) in enumerate(named.items()):
        known = {*pipeline.made, *pipeline.given}
        links = [
            (source, target) for source, target in (*unused, *shares) if source in known and target in stage.inputs
        ]
        unused = [pair for pair in unused if pair not in links]
        shares += [pair for pair in links if pair[0] not in pipeline.made and pair not in shares]
        if len({target for _, target in links}) < len(set(links)):
            raise InputError(f"two outputs are connected to one input of {name}")
        awaited = {source for source, _ in unused}.union(*(later.inputs for later in [*named.values()][number + 1 :]))
        pipeline.add(name, stage, {target: source for source, target in links}, awaited)
    for source, target in unused:
        raise InputError(f"no stage has an input {shown_name(target)} and comes after an output {shown_name(source)}")
    if not pipeline.is_joined:
        raise InputError("the stages share no tensor: say which output feeds which input")
    declared = {name: pipeline.declare(name, entry) for name, entry in (declare or {}).items()}
    try:
        contract = make_contract(pipeline.trace_with(list(declared), list(named.values())), strided=True, z3=z3)
    except NoValidInputError as error:
        raise MismatchError(
            f"the stages do not fit together at {', '.join(pipeline.joints)}: {error.message}"
        ) from None
    for name, shape in declared.items():
        _compare_sizes(contract, name, shape, z3)
    # Each stage's example was valid for that stage alone, so nobody needs telling that it does not suit them all.
    return replace(contract, warnings=tuple(text for text in contract.warnings if not text.startswith(UNUSED_EXAMPLE)))


def _compare_sizes(contract: Contract, name: str, declared: Sequence[int | None] | None, z3: bool) -> None:
    sizes = list(contract.outputs[name].shape)
    unknown = data_dependent(contract.data_symbols, sizes)
    finder = Finder(contract.space, contract.checker.problem.terms, z3)
    for axis, (size, wanted) in enumerate(zip(sizes, declared or (), strict=False)):
        if wanted is None or wanted == -1:
            continue
        claim = f"the output {Slot(name, 'size', axis)} is declared {wanted}, but is {contract.space.text(size)}"
        status, point = ("unknown", None) if size in unknown else finder.find(ne(size, wanted))
        if point is not None and size.op != "const":
            raise MismatchError(f"{claim}, which differs at {request_text(contract.checker.answer(point), 8)}")
        if status != "none":
            raise MismatchError(claim if point else f"{claim}, which is not known to be the same")

"""Reads the output of TORCH_LOGS, and PyTorch's errors."""

import re
from collections import Counter
from collections.abc import Callable
from fractions import Fraction

from ....guards import InputError, Origin
from ....guards.complaints import Complaint, Recompiles
from ....guards.slots import Slot
from ....guards.syntax import values
from ....solver import Term, eq, to_python
from ....solver.terms.term import symbols_of
from ..builder import STATIC_SIZES, Builder
from ..dialects import either_term, sympy_term
from ..references import AMBIENT, SOURCE, input_name, place_name
from .changes import first_place
from .data_dependent import branches_in
from .dead_ends import dead_ends_in
from .declarations import declare_from_print, declare_from_tracking, integer_in, note_modules, origin_of
from .lines import TENSOR, Compilation, Message, compilations_in, lines_of
from .recompiles import recompiles_in
from .violations import read_violations

_CONSTANT = re.compile(rf"(?P<source>{SOURCE}) == (?P<value>-?[0-9][-+.0-9e]*)")
_FLOAT_INPUT = re.compile(rf"math\.isnan\(({SOURCE})\)|___check_type_id\(({SOURCE}), \d+\), type=<class 'float'>")
_FLOAT = re.compile(r"-?[0-9]+(?:\.[0-9]+|(?:\.[0-9]+)?e[-+][0-9]+)")
_LONG_FLOAT = re.compile(r"(?<![\w.])[0-9]+\.[0-9]+(?:e[-+]?[0-9]{1,3})?")
_THE_REST = Origin("the guards after the log's end")


def read_log(text: str) -> dict[str, Builder]:
    """Each compilation, by the name that chooses it."""
    lines = lines_of(text)
    compilations = compilations_in(lines)
    branches = branches_in(lines, compilations)
    recompiles = recompiles_in(lines, compilations)
    dead_ends = dead_ends_in(lines)
    if not (compilations or branches or recompiles or dead_ends):
        raise InputError(_why_empty(text))
    local_names = set(re.findall(r"\bL\['(\w+)'\]", text))
    has_ranks = len({each.rank for each in compilations}) > 1
    names: dict[Slot, str] = {}
    counts: Counter[str] = Counter()
    builders = {}
    for number, each in enumerate(compilations, 1):
        label = f"{each.rank}:" * (has_ranks and each.rank is not None) + each.id if each.id else str(number)
        counts[label] += 1
        builders[label if counts[label] == 1 else f"{label}#{counts[label]}"] = builder = Builder(names)
        builder.renamed = _renaming(each, local_names)
        builder.trace.function = _function_of(each, compilations, recompiles)
        _read_compilation(each, builder)
    complaints: list[Complaint | None] = [Complaint(dead_ends=[each]) for each in dead_ends]
    if branches and len(compilations) == 1 and not compilations[0].finished and not compilations[0].error:
        next(iter(builders.values())).trace.complaint = Complaint(branches=branches)
    elif branches:
        complaints.append(Complaint(branches=branches))
    for complaint in complaints or [None] * (not builders):
        builders[str(len(builders) + 1)] = builder = Builder()
        builder.trace.is_advice, builder.trace.complaint = True, complaint
        builder.trace.not_understood.append(Origin("the guards, which TORCH_LOGS=dynamic,guards shows"))
    for builder in builders.values():
        builder.trace.recompiles = recompiles
    return builders


def _function_of(compilation: Compilation, others: list[Compilation], recompiles: list[Recompiles]) -> str | None:
    """A recompile's heading names it. Otherwise it is the one that first used an input."""
    frame = (compilation.id or "").rpartition("/")[0]
    named = {f.function for f in recompiles for r in f.recompiles if (r.compilation or "").startswith(f"{frame}/")}
    if frame and len(named) == 1:
        return named.pop()
    place = frame and first_place(next(each for each in others if (each.id or "").startswith(f"{frame}/")))
    return place.rpartition(" in ")[2] if place else None


def _renaming(compilation: Compilation, local_names: set[str]) -> Callable[[str], str]:
    """A wrapper's `kwargs['mask']` is the caller's `mask`."""
    known = {} if compilation.error is None else compilation.error.renamed

    def renamed(name: str) -> str:
        name = known.get(name, name)
        keyword = name.removeprefix("kwargs.")
        first = keyword.partition(".")[0]
        return keyword if first.isidentifier() and first not in local_names else name

    return renamed


def _why_empty(text: str) -> str:
    if "GuardOnDataDependentSymNode" in text or "data-dependent expression" in text:
        return "this error is about a branch on a tensor's values; give its whole line `Could not guard on ...` too"
    if "_limit reached" in text:
        return "the limit on recompiles was hit; give the warning `hit config...` above this, or TORCH_LOGS=recompiles"
    if "Traceback (most recent call last)" in text and "TORCH_LOGS" not in text:
        return "this traceback has no error about PyTorch's dynamic shapes; give its last lines too, if it has more"
    return "found no shape guards; run PyTorch with dynamic shapes and TORCH_LOGS=dynamic,guards, and keep its stderr"


def _read_compilation(compilation: Compilation, builder: Builder) -> None:
    builder.lack_graph()
    placeholders = []
    if compilation.tree is not None:
        _declare_from_tree(compilation.tree, builder)
    elif compilation.printed is not None and not any(message.kind == "tracked" for message in compilation.messages):
        placeholders = declare_from_print(compilation, compilation.printed, builder)
    else:
        placeholders = declare_from_tracking(compilation.messages, builder)
    _read_dynamic(compilation, builder)
    for slot, text, origin in placeholders:
        if (size := builder.read(text, sympy_term, origin)) is not None and size is not builder.term(slot):
            builder.require(eq(builder.term(slot), size), origin)
    if compilation.tree is not None:
        _read_tree(compilation, builder)
    if compilation.error is not None:
        read_violations(compilation.error, builder, stands_alone=not compilation.messages)
    _warn_of_gaps(compilation, builder)


def _warn_of_gaps(compilation: Compilation, builder: Builder) -> None:
    if compilation.tree is not None:
        if not (_ends_whole(compilation.tree, builder) if compilation.is_flat else compilation.tree_finished):
            builder.lack(_THE_REST, "the log ends inside the list of guards, so some may be missing")
        if not compilation.finished and any(re.match(r"0 <= L\S*size\(\)", m.fields["text"]) for m in compilation.tree):
            warning = "checks on unbacked sizes are not in this log; add dynamic to TORCH_LOGS"
            builder.lack(Origin("the checks on unbacked sizes"), warning)
    elif compilation.messages:
        if not compilation.finished:
            builder.lack(_THE_REST, "the compilation failed or the log ends early, so guards may be missing")
        if not builder.declared:
            unseen = "static sizes" if compilation.is_export else "static sizes, sizes that share a symbol"
            more = "TORCH_LOGS=+dynamic" if compilation.is_export else "TORCH_LOGS=dynamic,guards"
            warning = f"{unseen} and dtypes are not in this log, and are not checked; {more} shows sizes too"
            builder.lack(STATIC_SIZES, warning)


def _ends_whole(flat: list[Message], builder: Builder) -> bool:
    """A flat list has no last line. It ends with the ranges, so each dynamic size has one by then, or an equation."""
    settled = {
        builder.slot(match[1] or match[2])
        for message in flat
        if (match := re.match(rf"[0-9]+ <= ({SOURCE})|({SOURCE}) == ", message.fields["text"]))
    }
    sizes = (Slot(name, "size", axis) for name, each in builder.declared.items() for axis in range(each.rank))
    return bool(builder.declared) and all(slot in settled or builder.term(slot).op == "const" for slot in sizes)


def _read_dynamic(compilation: Compilation, builder: Builder) -> None:
    """The tree, if there is one, has the same guards with exact floats. It lacks only what is checked later."""
    alone = compilation.tree is None
    aliases = {m.fields["name"]: m.fields["other"] for m in compilation.messages if m.kind == "rename"}
    has_inputs = any("[" in message.fields.get("source", "") for message in compilation.symbols.values())
    examples: dict[str, int | None] = {}
    for message in compilation.messages:
        fields, origin = message.fields, origin_of(message)
        name = fields.get("name", "")
        low, high = integer_in(fields.get("low", "")), integer_in(fields.get("high", ""))
        if message.kind == "symbol" and name.startswith("zf"):
            value = float(fields["value"]) if _FLOAT.fullmatch(fields["value"]) else None
            builder.floats[name] = builder.floats[fields["source"]] = value
        elif message.kind in ("symbol", "duck") and not name.startswith("zf"):
            is_root_dim = has_inputs and fields["source"].isidentifier()
            term = builder.hidden(fields["source"]) if is_root_dim else builder.term(builder.slot(fields["source"]))
            builder.set_example(term, examples.setdefault(name, integer_in(fields.get("value", ""))))
            if alone:
                builder.bind(name, term, Origin("duck sizing", message.line))
                builder.require_range(term, low, high, origin)
            else:
                builder.bound.setdefault(name, term)
        elif message.kind == "unbacked":
            if re.fullmatch(SOURCE, source := fields["place"].strip()):  # an input that was marked unbacked
                builder.bound[name] = builder.term(builder.slot(source))
            elif aliases.get(name) in builder.bound:
                builder.bound[name] = builder.bound[aliases[name]]
            builder.require_range(builder.data_symbol(name, origin), low, high, origin)
        elif message.kind == "range" and name in builder.bound:
            created = Origin(origin_of(compilation.symbols.get(name, message)).name, message.line)
            builder.require_range(builder.bound[name], low, high, created)
        elif message.kind == "guard" and (alone or fields["when"] == "runtime_assert"):
            _bind_strangers(fields["text"], builder, origin)
            builder.guard(_with_exact_floats(fields["text"], builder), sympy_term, origin)
    for name, other in aliases.items():
        if name in builder.bound and other in builder.bound:
            builder.bind(name, builder.bound[other], Origin(f"{name} is {other}"))


def _bind_strangers(text: str, builder: Builder, origin: Origin) -> None:
    for name in re.findall(r"\bs[0-9]+\b", text):
        if name not in builder.bound:
            builder.bound[name] = term = builder.term(Slot(name, "integer"))
            builder.require(term >= 0, origin)
            warning = f"the log lacks the create_symbol line of {name}, which is taken for a size"
            builder.lack(Origin(f"the range of {name}"), warning)


def _with_exact_floats(text: str, builder: Builder) -> str:
    """This log rounds floats to 15 digits, and `int(33 * 1.36363636363636)` is not `int(33 * (120 / 88))`."""

    def restore(match: re.Match[str]) -> str:
        digits = match[0].partition("e")[0].replace(".", "").strip("0")
        if not 13 <= len(digits) <= 15 or not 1e-9 < float(match[0]) < 1e9:
            return match[0]
        fraction = Fraction(float(match[0])).limit_denominator(100_000)
        fits = float(f"{float(fraction):.15g}") == float(match[0])
        builder.lack(
            Origin(f"the exact value of {match[0]}"),
            f"the log rounds a float to {match[0]}, which is read as {fraction if fits else 'printed'}, so a guard "
            "may be off at a few sizes; TORCH_LOGS=guards and .pt2 archives keep floats exact",
        )
        return repr(float(fraction)) if fits else match[0]

    return _LONG_FLOAT.sub(restore, text)


def _declare_from_tree(tree: list[Message], builder: Builder) -> None:
    for message in tree:
        code = message.fields["text"].partition("  #")[0]
        note_modules(code, builder)
        for sources in _FLOAT_INPUT.findall(code):
            builder.floats.setdefault(max(sources), None)
        if (constant := _CONSTANT.fullmatch(code.strip())) and _FLOAT.fullmatch(constant["value"]):
            builder.floats[constant["source"]] = float(constant["value"])
        if message.fields["kind"] == "TENSOR_MATCH":
            tensor = TENSOR.match(code)
            if tensor is None:
                raise InputError(
                    "this TENSOR_MATCH is cut off or wrapped; give the log as PyTorch wrote it", message.line
                )
            sizes, strides = (
                [integer_in(n) for n in tensor[key].split(",") if n.strip()] for key in ("sizes", "strides")
            )
            name = builder.renamed(input_name(tensor["source"]))
            if tensor["type"] == "Parameter" and re.search(r"\]\.\w+$", tensor["source"]):
                builder.modules.add(name.rpartition(".")[0])
            builder.declare(name, sizes, tensor["dtype"], strides if len(strides) == len(sizes) else None)


def _read_tree(compilation: Compilation, builder: Builder) -> None:
    seen = set()
    places = _places(compilation, builder) if any(AMBIENT in m.fields["text"] for m in compilation.tree or ()) else {}
    for message in compilation.tree or ():
        kind = message.fields["kind"]
        code, mark, comment = (part.strip() for part in message.fields["text"].partition(" # "))
        origin = origin_of(message, comment)
        if kind == "EQUALS_MATCH" and (constant := _CONSTANT.fullmatch(code)):
            value, slot = integer_in(constant["value"]), builder.slot(constant["source"])
            if value is not None and slot.kind == "integer" and not builder.is_state(slot.input):
                builder.specialize(slot, value, origin, is_argument="]." not in code)
        elif same := re.fullmatch(rf"({SOURCE}) is ({SOURCE})", code):
            first, second = (builder.renamed(input_name(source)) for source in same.groups())
            if any(name in builder.declared and not builder.is_state(name) for name in (first, second)):
                builder.lack(origin, f"{first} and {second} were one tensor, and the guards describe only one of them")
        elif code not in seen and _is_shape_guard(message, code, comment):
            seen.add(code)
            if (term := builder.read(code, either_term, origin)) is not None:
                known = (places[key] for key in _keys(term) if key in places and comment.endswith(AMBIENT))
                builder.require(values.truth(term), Origin(next(known, origin.name), origin.line))
            if not mark:
                builder.lack(origin, "a guard lacks PyTorch's comment, so its line may have been cut off")


def _keys(term: Term) -> list[tuple[str, ...]]:
    """Ever vaguer descriptions of a guard, by which to know it in another spelling."""
    names = sorted(symbols_of(term))
    kind = "equation" if term.op == "eq" else "bound" if all(not arg.args for arg in term.args) else "other"
    return [(to_python(term),), (kind, *names), *(("symbol", name) for name in names)]


def _places(compilation: Compilation, builder: Builder) -> dict[tuple[str, ...], str]:
    """Up to 2.5, only TORCH_LOGS=dynamic says where in the user's code a guard on shapes comes from."""
    places: dict[tuple[str, ...], str] = {}
    for message in compilation.messages:
        place = place_name(message.fields.get("place", ""))
        if place and message.kind == "symbol" and message.fields["name"] in builder.bound:
            places |= {("symbol", name): place for name in symbols_of(builder.bound[message.fields["name"]])}
        elif place and message.kind == "guard":
            try:
                places |= dict.fromkeys(_keys(sympy_term(message.fields["text"], builder.bound.get))[:2], place)
            except InputError:
                continue
    return places


def _is_shape_guard(message: Message, code: str, comment: str) -> bool:
    if message.fields["kind"] != "LAMBDA_GUARD":
        return message.fields["kind"] == "SYMBOLIC_SHAPE_GUARD"
    # An exclusion guard hands an input to an older compilation; this one would run it as well.
    is_other = comment.startswith("exclusion guard") or re.match(r"___(?!from_numpy)|check_", code)
    return "nested" not in message.fields and not is_other

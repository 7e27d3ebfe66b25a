"""How a source is read and becomes a contract, for the CLI and every route that takes one.

Contracts are imported late, since minimizing needs none and the command should start quickly.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..frontends import parse, parse_all, parse_condition, read, read_all
from ..frontends.formats import Format
from ..frontends.options import ModelOptions
from ..guards import InputError, Result, Trace, assume, minimize
from ..guards.json_input import parse_json
from ..guards.syntax.descent import placed
from ..guards.wording import excerpt
from ..solver import Term

if TYPE_CHECKING:
    from ..guards.contracts import Contract

_HEAD_BYTES = 256
# A comparison, a call, a test of membership, or the start of JSON or of an SMT-LIB command.
_SIGN_OF_A_RULE = re.compile(rb"[<>={]|\w\s*\(|\bin\s*\[|\(\s*(?:assert|declare-|define-)")
_FORMAT_KEY = re.compile(rb'"format"\s*:\s*[0-9]')
_BASIS_KEY = re.compile(rb'"basis"\s*:\s*"')


@dataclass(frozen=True)
class SourceOptions:
    format: Format | None = None
    assume: tuple[str, ...] = ()
    strided: bool = False
    z3: bool = True
    model: ModelOptions = field(default_factory=ModelOptions)

    def trace(self, source: bytes | Path) -> Trace:
        """The source's trace, before any assumption."""
        if isinstance(source, Path):
            return read(source, self.format, self.model)
        return parse(source, self.format, self.model)

    def minimized(self, source: bytes | Path) -> list[tuple[Trace, Result]]:
        """One pair, or one for each compilation of a PyTorch log."""
        if isinstance(source, Path):
            traces = read_all(source, self.format, self.model)
        else:
            traces = parse_all(source, self.format, self.model)
        narrowed = [assume(trace, self.assume) for trace in traces]
        return [(trace, minimize(trace, z3=self.z3)) for trace in narrowed]

    def contract(self, source: bytes | Path) -> "Contract":
        from ..guards.contracts import make_contract

        trace = self.trace(source)
        if not (trace.inputs or trace.outputs) and self.format is None:
            _refuse_stray_text(source)
        return make_contract(trace, self.assume, strided=self.strided, source=source, z3=self.z3)


def _refuse_stray_text(source: bytes | Path) -> None:
    """What a failed download leaves, such as `null` or `not found`, is also a Python expression."""
    text = _content(source)
    if not _SIGN_OF_A_RULE.search(re.sub(rb"#.*", b"", text)):
        raise InputError(
            f"{excerpt(text.decode(errors='replace').strip())} is no model, contract or trace: it compares nothing. "
            "If it is meant as a trace, give the format text"
        )


def is_contract(source: bytes | Path) -> bool:
    """Whether this is meant as a contract, even a damaged one, and not as a source to make one from."""
    head = _content(source, _HEAD_BYTES).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    if head[:1] not in (b"{", b"") and not (head[:1] in b'"`<' and _FORMAT_KEY.search(head)):
        return False
    data = _content(source)
    try:
        document = parse_json(data)
    except InputError:
        return bool(_FORMAT_KEY.search(head) or _BASIS_KEY.search(data))
    return isinstance(document, dict) and "asserts" not in document and bool({"format", "guards"} & document.keys())


def contracts_in(sources: Sequence[bytes | Path], options: SourceOptions) -> Iterator["Contract"]:
    """Each is a contract, or else a source to make one from. The options are for the sources, so there must be one."""
    finished = list(map(is_contract, sources))
    if all(finished) and replace(options, z3=True, format=None) != SourceOptions():
        subject = "this is a contract already" if sources else "no source is given"
        raise InputError(f"{subject}; options such as assume apply only to a source")
    return (
        _contract(_content(source)) if is_finished else options.contract(source)
        for source, is_finished in zip(sources, finished, strict=True)
    )


def contract_in(source: bytes | Path, options: SourceOptions) -> "Contract":
    return next(contracts_in([source], options))


def _contract(data: bytes) -> "Contract":
    from ..guards.contracts import Contract

    try:
        document = parse_json(data)
    except InputError as error:
        raise type(error)(f"the contract is damaged: {error.message}", error.line, error.column) from None
    return Contract.from_json(document)


def _content(source: bytes | Path, most: int | None = None) -> bytes:
    if isinstance(source, bytes):
        return source[:most]
    try:
        with source.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None


def results_json(minimized: list[tuple[Trace, Result]]) -> dict[str, Any]:
    documents = [result.to_json() for _, result in minimized]
    if len(documents) == 1:
        return documents[0]
    recompiles = documents[0].get("recompiles")  # each has those of the whole log
    documents = [{key: value for key, value in each.items() if key != "recompiles"} for each in documents]
    return {"compilations": documents} | ({"recompiles": recompiles} if recompiles else {})


def parse_claim(text: str, trace: Trace) -> Term:
    """Its errors say that they are about the claim, since their columns could be taken for the trace's."""
    try:
        return parse_condition(text, trace)
    except InputError as error:
        raise placed(error, path="claim") from None

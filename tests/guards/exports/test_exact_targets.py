"""The Python module, the C header and the SMT-LIB script are really run, and must agree with `check`."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import z3
from contract_cases import AWKWARD_NAMES, from_trace, on_integers, written
from needs import need_program
from random_terms import RandomTerms

from shapegate.datasets import example_path
from shapegate.frontends import parse, read
from shapegate.guards import InputError
from shapegate.guards.contracts import Contract, edges, make_contract, sample
from shapegate.guards.exports import emit
from shapegate.solver import const, eq, evaluate

HUGE = [0, 1, 2**31, 2**32, 2**53 + 1, 2**62, 2**63 - 16, 2**63 - 1]


def with_requests(contract):
    """Sampled and edge shapes, and others with sizes at which 64 bits overflow."""
    rng = random.Random(10)
    requests = [*sample(contract, 8).requests, *(edge.inputs for edge in edges(contract, 40).edges)]
    for request in requests[:16]:
        lists = {name: entry for name, entry in request.items() if isinstance(entry, list)}
        requests.append(request | {k: [rng.choice([n, n, *HUGE[2:]]) for n in shape] for k, shape in lists.items()})
    return contract, requests


@pytest.fixture(scope="module")
def cases():
    contracts = [
        from_trace(),
        make_contract(read(example_path("resnet18.smt2"))),
        Contract.load(Path(__file__).parents[1] / "contracts" / "file" / "format1.json"),
        written({"x": ["a", "b", "c"]}, ["a * b * c <= 2**31 - 1", "(a - 7) // 2 % 3 != 0", "b % (c - 5) <= 0"]),
        written({"x": ["a", "b", "c"]}, ["a * b * c % 3 == 1", "a * b + c > 2**64 or a < 100"]),
        written({"x": ["n"]}, ["math.floor(n * (120 / n)) == 120", "math.isqrt(n) ** 2 != n"]),
        written({name: [f"n{i}"] for i, name in enumerate(AWKWARD_NAMES)}, ["n0 + n2 < n3 + n4"], {"\n*/)": ["n1"]}),
    ]
    return [with_requests(contract) for contract in contracts]


def random_cases(seed, count, sizes, **options):
    """Each demands the value that a random term has at a point, so that a wrong step shows."""
    rng = random.Random(seed)
    terms = RandomTerms(rng, **options)
    while count:
        term = terms.any(rng.randint(1, 3)).term
        points = [{name: rng.choice([n, n, rng.choice(sizes)]) for name, n in terms.point().items()} for _ in range(5)]
        try:
            value = evaluate(term, points[0])
        except Exception:  # too large
            continue
        if term.args and value is not None and (term.sort != "int" or value.bit_length() < 1500):
            count -= 1
            yield on_integers(eq(term, const(value))), points


def test_python(cases, tmp_path):
    for number, (contract, _) in enumerate(cases):
        (tmp_path / f"check{number}.py").write_text(emit(contract, "python").text, "ascii")
    program = (
        "import json, sys\n"
        "for number, requests in enumerate(json.load(sys.stdin)):\n"
        "    module = __import__(f'check{number}')\n"
        "    print(json.dumps([[module.admits(r), module.output_shapes(r) or {}] for r in requests]))"
    )
    typed = [{"x": {"shape": [1, 3, 32, 32], "dtype": dtype}} for dtype in ("FP32", "torch.int8")]
    asked = [[*requests, *typed, {}, {"x": [True, 3, 32, 32]}] for _, requests in cases]
    command = [sys.executable, "-S", "-c", program]  # without site-packages, where we are
    lines = subprocess.check_output(command, input=json.dumps(asked), cwd=tmp_path, text=True).splitlines()
    for (contract, _), requests, line in zip(cases, asked, lines, strict=True):
        verdicts = [contract.check(request, nearest=False) for request in requests]
        assert json.loads(line) == [[verdict.admitted, verdict.outputs] for verdict in verdicts]


def c_array(values):
    return f"(const int64_t[]){{{', '.join(f'(int64_t){value % 2**64}ULL' for value in [*values, 0])}}}"


def c_request(contract, request):
    tensors = []
    for name in [*contract.inputs, *contract.integers]:
        entry = request[name] if name in contract.inputs else [request[name]]
        entry = entry if isinstance(entry, dict) else {"shape": entry}
        fields = [c_array(entry["shape"]), len(entry["shape"]), json.dumps(entry.get("dtype", 0))]
        fields += [c_array(entry["strides"]) if "strides" in entry else "NULL", entry.get("storage_offset", 0)]
        tensors.append(f"{{{', '.join(map(str, fields))}}}")
    return ", ".join(tensors)


def run_c(folder, cases):
    """The verdicts of one program that includes every header. Undefined behaviour stops it."""
    includes, tables, calls = ["#include <stdio.h>"], [], []
    for number, (contract, requests) in enumerate(cases):
        (folder / f"c{number}.h").write_text(emit(contract, "c", prefix=f"c{number}").text, "ascii")
        includes.append(f'#include "c{number}.h"')
        rows = ", ".join(f"{{{c_request(contract, request)}}}" for request in requests)
        tables.append(f"c{number}_tensor r{number}[][c{number}_INPUT_COUNT] = {{{rows}}};")
        calls.append(f'for (int i = 0; i < {len(requests)}; i++) printf("%d", c{number}_admits(r{number}[i]));')
        calls.append('puts("");')
    (folder / "main.c").write_text("\n".join([*includes, *tables, "int main(void) {", *calls, "}"]))
    flags = ["-std=c99", "-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    subprocess.run([need_program("gcc"), *flags, "main.c", "-lm", "-o", "main"], cwd=folder, check=True)
    return [[digit == "1" for digit in line] for line in subprocess.check_output(folder / "main", text=True).split()]


def test_c(cases, tmp_path):
    linked = written({"x": {"shape": [], "dtype": ["fp16", "fp32"]}, "y": {"shape": ["n"], "dtype_of": "x"}})
    dtypes = ["float16", "float32", "int8"]
    typed = [{"x": {"shape": [], "dtype": a}, "y": {"shape": [1], "dtype": b}} for a in dtypes for b in dtypes]
    cases = [*cases, (linked, [*typed, {"x": [1], "y": [1]}, {"x": [], "y": [-1]}, {"x": [], "y": [2]}])]
    for (contract, requests), verdicts in zip(cases, run_c(tmp_path, cases), strict=True):
        assert verdicts == [contract.admits(request) for request in requests]
        assert set(verdicts) == {True, False}
    headers = [f"c{number}.h" for number in range(len(cases))]
    (tmp_path / "all.c").write_text("".join(f'#include "{name}"\n' for name in headers))
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    subprocess.run([need_program("gcc"), *strict, "all.c"], cwd=tmp_path, check=True)


def test_strides_are_checked_if_given_and_else_contiguous(tmp_path):
    source = {
        "symbols": {"x_size0": {}, "x_size1": {}, "x_stride0": {}, "x_stride1": {}},
        "asserts": ["x_stride1 == 1"],
    }
    trace = parse(json.dumps(source))
    layouts = [{}, {"strides": [3, 1]}, {"strides": [1, 2]}, {"strides": [5, 1]}]
    requests = [{"x": {"shape": [2, 3]} | layout} for layout in layouts]
    contracts = [make_contract(trace), make_contract(trace, strided=True)]
    expected = [[True, True, False, False], [True, True, False, True]]
    assert [[contract.admits(request) for request in requests] for contract in contracts] == expected
    assert run_c(tmp_path, [(contract, requests) for contract in contracts]) == expected


def test_c_computes_every_operation_as_python_does(tmp_path):
    sizes = [*HUGE, *(-size for size in HUGE), -(2**63)]
    cases = [*random_cases(11, 40, sizes), *random_cases(12, 12, sizes, extreme=True)]
    for (contract, requests), verdicts in zip(cases, run_c(tmp_path, cases), strict=True):
        assert verdicts == [contract.admits(request) for request in requests], (contract.guards, requests)


def test_c_refuses_a_power_too_large_for_it(tmp_path):
    contract = written({"x": ["n"]}, ["2**n % 3 == 1"])
    assert run_c(tmp_path, [(contract, [{"x": [n]} for n in (2, 3, 200, 2**62)])]) == [[True, False, True, False]]
    assert "may be refused" in emit(contract, "c").notes[0]


def z3_verdicts(contract, text, requests):
    names = re.findall(r"^\(declare-const (\S+) Int\) ;", text, re.MULTILINE)
    script = z3.And(z3.parse_smt2_string(text))
    for request in requests:
        values = []
        for entry in request.values():
            entry = entry if isinstance(entry, dict) else {"shape": entry if isinstance(entry, list) else [entry]}
            values += [*entry["shape"], *entry.get("strides", []), *[entry.get("storage_offset")]]
        pairs = zip(names, [value for value in values if value is not None], strict=True)
        solver = z3.SimpleSolver()
        solver.add(z3.simplify(z3.substitute(script, *((z3.Int(name), z3.IntVal(value)) for name, value in pairs))))
        yield {"sat": True, "unsat": False}[str(solver.check())]


def test_smtlib(cases):
    for contract, requests in cases:
        export = emit(contract, "smtlib")
        assert len(export.lost) == len(contract.deferred) and export.text.isascii()
        assert list(z3_verdicts(contract, export.text, requests)) == [contract.admits(r) for r in requests]


def test_smtlib_computes_every_operation_as_python_does_or_says_that_it_is_lost():
    exact = 0
    for contract, requests in random_cases(13, 100, [-1000, 2**53 + 1, 77]):
        export = emit(contract, "smtlib")
        verdicts = list(z3_verdicts(contract, export.text, requests))
        expected = [contract.admits(request) for request in requests]
        exact += not export.lost
        assert verdicts == expected or (export.lost and all(map(bool.__ge__, verdicts, expected))), contract.guards
    assert 60 < exact < 100


def test_smtlib_is_a_trace_again():
    again = make_contract(parse(emit(from_trace(), "smtlib").text))
    assert again.check({"x": [2, 3, 64, 32]}).outputs == {"output0": [2, 4, 2]}
    assert not again.admits({"x": [2, 3, 64, 33]})


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("rust", {}, "no target"),
        ("c", {"prefix": "a b"}, "prefix"),
        ("c", {"ranges": {"x:0": (1, 2)}}, "ranges are for"),
    ],
)
def test_bad_options(to, options, message):
    with pytest.raises(InputError, match=message):
        emit(from_trace(), to, **options)

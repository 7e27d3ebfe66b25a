"""What is read admits just what PyTorch's own guards admit."""

import io
import json
import logging
import zipfile

import pytest
from torch_sources import AUTO, CASES, Case, Dim, archive_of, counted, logged, module_of, ones, pytree, torch, variadic

from shapegate.frontends import ModelOptions, parse, parse_all
from shapegate.frontends.pytorch import trace_from_exported_program, trace_from_shape_env
from shapegate.guards import minimize
from shapegate.guards.contracts import make_contract
from shapegate.solver import to_python

CALLS = 80


def outcome(function, args, kwargs):
    try:
        return [list(tensor.shape) for tensor in pytree.tree_leaves(function(*args, **kwargs))]
    except (AssertionError, RuntimeError):
        return None


def guard_texts(trace):
    return [guard.expr for guard in minimize(trace).guards]


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in CASES]
    + [(name, {"strict": True}) for name in ("nested", "derived", "sliced")]
    + [("skip", {"prefer_deferred_runtime_asserts_over_guards": True})],
)
@pytest.mark.slow
def test_an_export_reads_the_same_from_its_archive_its_log_and_memory(name, options):
    case = CASES[name]
    with logged(dynamic=logging.INFO) as log:
        program = case.export(**options)
    traces = {"archive": parse(archive_of(program)), "memory": trace_from_exported_program(program)}
    if not options.get("strict") or name != "nested":  # such a log knows nested inputs by the graph's names alone
        traces["log"] = parse(log.getvalue() + str(program))
    contracts = {source: make_contract(trace, z3=False) for source, trace in traces.items()}
    module, verdicts = program.module(), set()
    for request, args, kwargs in case.calls(CALLS):
        shapes = outcome(module, args, kwargs)
        if name == "derived" and len(args[0]) % 4:
            shapes = None  # the module does not check that a size is the multiple that was declared
        verdicts.add(shapes is None)
        for source, contract in contracts.items():
            assert contract.admits(request) == (shapes is not None), (source, request)
        if shapes is not None:
            outputs = contracts["archive"].check(request).to_json()["outputs"]
            assert list(outputs.values()) == shapes
    assert verdicts == {True, False}
    assert {trace.basis for trace in traces.values()} == {"trace"}


def compiled_log(function, calls, **options):
    """The log, and whether any compilation accepts a call."""
    torch._dynamo.reset()
    compiled = torch.compile(function, backend="eager", **options)
    with logged(dynamic=logging.DEBUG, guards=True, recompiles=True) as log:
        for args, kwargs in calls:
            compiled(*args, **kwargs)

    def accepts(*args, **kwargs):
        with torch.compiler.set_stance("fail_on_recompile"):
            return outcome(compiled, args, kwargs) is not None

    return log.getvalue(), accepts


@pytest.mark.parametrize("name", ["skip", "nested", "scaled", "square", "branching", "joined", "sliced"])
@pytest.mark.slow
def test_a_compilation_admits_what_dynamo_does(name):
    case = CASES[name]
    log, accepts = compiled_log(case.module, [(case.args, case.kwargs or {})], dynamic=True)
    tree = "\n".join(line for line in log.split("\n") if "[__guards]" in line)
    dynamic = "\n".join(line for line in log.split("\n") if "[__guards]" not in line)
    contracts = [make_contract(parse(text), z3=False) for text in (log, tree, dynamic)]
    verdicts = set()
    for request, args, kwargs in case.calls(CALLS):
        verdicts.add(expected := accepts(*args, **kwargs))
        assert [contract.admits(request) for contract in contracts] == [expected] * 3, request
    assert verdicts == {True, False}


def test_united_recompilations_admit_what_the_cache_does():
    def forward(x, n):
        return x.reshape(3, -1) if x.shape[0] % 3 == 0 else x[:n]

    calls = [((ones(size), n), {}) for size, n in [(1, 1), (7, 2), (7, 3), (9, 3), (4, 6)]]
    log, accepts = compiled_log(forward, calls)
    assert [trace.compilation for trace in parse_all(log)] == ["0/0", "0/1", "0/2", "0/3"]
    united = make_contract(parse(log, options=ModelOptions(compilation="all")))
    verdicts = {(size, n): accepts(ones(size), n) for size in range(13) for n in range(-2, 9)}
    assert {(size, n): united.admits({"x": [size], "n": n}) for size, n in verdicts} == verdicts
    assert len(set(verdicts.values())) == 2


def test_a_view_keeps_its_strides_and_loses_its_base():
    log, accepts = compiled_log(lambda x: x.t() * 2, [((ones(6, 20)[:, ::2],), {})], dynamic=True)
    contract = make_contract(parse(log), strided=True)
    assert list(contract.inputs) == ["x"]
    for x in (ones(4, 30)[:, ::3], ones(4, 10), ones(1, 8)[:, ::2], ones(4, 9)[:, ::2]):
        assert contract.admits({"x": {"shape": list(x.shape), "strides": list(x.stride())}}) == accepts(x)


def test_checks_on_an_unbacked_input_are_guards():
    def forward(x):
        torch._check(x.shape[0] % 3 == 0)
        return x * 2

    torch._dynamo.decorators.mark_unbacked(x := ones(6), 0)
    assert guard_texts(parse(compiled_log(forward, [((x,), {})])[0])) == ["x_size0 % 3 == 0"]


def test_variadic_arguments_are_found():
    dynamic = {"rest": ({0: AUTO},), "z": {0: AUTO}}
    program = torch.export.export(module_of(variadic), (ones(4),), {"z": ones(9)}, dynamic_shapes=dynamic)
    for trace in (parse(archive_of(program)), trace_from_exported_program(program)):
        assert list(trace.inputs) == ["rest_0", "z"]
        assert {"rest_0_size0 % 2 == 0", "z_size0 % 3 == 0"} <= set(guard_texts(trace))


def test_data_dependent_sizes_are_deferred_and_force_what_they_must():
    case = Case(module_of(counted), (ones(8), torch.tensor(6)), ["x", "count"], ({0: AUTO}, None))
    with logged(dynamic=logging.INFO) as log:
        program = case.export()
    for trace in (parse(archive_of(program)), trace_from_exported_program(program), parse(log.getvalue())):
        assert guard_texts(trace) == ["x_size0 >= 5"]
        assert {"u0 >= 5", "u0 <= x_size0", "u1 % 2 == 0"} <= {to_python(check.term) for check in trace.deferred}
    contract = make_contract(parse(archive_of(program)))
    assert to_python(contract.data_symbols["u1"].max) == "x_size0"
    assert contract.admits({"x": ones(5), "count": torch.tensor(5)})
    assert not contract.admits({"x": ones(5), "count": torch.tensor(5.0)})


def test_guards_that_were_lost_are_warned_of():
    program = CASES["skip"].export()
    assert not any("lost" in warning for warning in parse(archive_of(program)).warnings)
    reloaded = torch.export.load(io.BytesIO(archive_of(program))).run_decompositions()
    for trace in (parse(archive_of(reloaded)), trace_from_exported_program(reloaded)):
        assert any("lost" in warning for warning in trace.warnings)


def test_only_the_graph_of_an_archive_is_opened():
    whole = archive_of(CASES["joined"].export())
    with zipfile.ZipFile(io.BytesIO(whole)) as source, zipfile.ZipFile(stream := io.BytesIO(), "w") as bare:
        for name in source.namelist():
            is_graph = name.endswith("models/model.json")
            bare.writestr(name, json.dumps(json.loads(source.read(name))) if is_graph else b"damaged")
    assert guard_texts(parse(stream.getvalue())) == guard_texts(parse(whole))


def test_a_shape_environment_gives_its_guards():
    from torch._dynamo.source import LocalSource
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    environment = ShapeEnv()
    with FakeTensorMode(shape_env=environment) as mode:
        pass
    x, y = (mode.from_tensor(ones(shape), source=LocalSource(name)) for name, shape in (("x", (8, 5)), ("y", (5, 1))))
    assert x.shape[0] % 4 == 0
    assert x.shape[0] < 3 * y.shape[0]
    code = " and ".join(environment.produce_guards([x, y], [LocalSource("x"), LocalSource("y")], ignore_static=False))
    named, bare = trace_from_shape_env(environment, {"x": x, "y": y}), trace_from_shape_env(environment)
    assert guard_texts(named) == guard_texts(bare)
    contract = make_contract(named)
    for shapes in [((a, b), (c, d)) for a in range(14) for b in (2, 3, 5) for c in (3, 5) for d in (1, 2)]:
        tensors = dict(zip("xy", map(ones, shapes), strict=True))
        assert contract.admits(tensors) == eval(code, {"L": tensors})


def padded(self, x):
    return torch.nn.functional.pad(x, (0, (8 - x.shape[0] % 8) % 8)).reshape(-1, 8)


def bounded(self, x):
    return x.reshape(4, -1) if x.shape[0] < 30 else x


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("with_log", [False, True])
def test_a_live_error_is_read_once_with_its_failing_sizes(strict, with_log):
    import traceback

    with logged(dynamic=logging.INFO) as log, pytest.raises(torch._dynamo.exc.UserError) as raised:
        torch.export.export(
            module_of(bounded), (ones(8),), dynamic_shapes=({0: Dim("n", min=8, max=40)},), strict=strict
        )
    result = minimize(parse(log.getvalue() * with_log + "".join(traceback.format_exception(raised.value))))
    assert [guard.expr for guard in result.guards] == ["8 <= x_size0 <= 28", "x_size0 % 4 == 0"]
    assert {answer.counterexample["x_size0"] for _, answer in result.diagnosis.guards if answer.counterexample} == {
        9,
        30,
    }


def test_padding_needs_no_fix():
    with pytest.raises(torch._dynamo.exc.UserError) as raised:
        torch.export.export(module_of(padded), (ones(21),), dynamic_shapes=({0: Dim("n", min=16, max=512)},))
    assert minimize(parse(str(raised.value))).diagnosis.all_hold

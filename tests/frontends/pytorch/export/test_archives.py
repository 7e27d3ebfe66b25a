"""Archives that are odd, damaged or too large. None of this needs torch."""

import copy
import io
import json
import zipfile

import pytest

from shapegate.frontends import ModelOptions, parse, parse_all, read
from shapegate.frontends.pytorch.export import archives
from shapegate.guards import InputError, LimitError, minimize

SIZE = {"as_expr": {"expr_str": "Symbol('s0', positive=True, integer=True)", "hint": {"as_int": 8}}}
X = {"arg": {"as_tensor": {"name": "x"}}}
CHECK = "Unequality(Symbol('s0', integer=True), Integer(4))"
PROGRAM = {
    "graph_module": {
        "graph": {
            "nodes": [
                {
                    "target": "torch.ops.aten._assert_scalar.default",
                    "inputs": [{"arg": {"as_sym_bool": {"as_name": "ne"}}}],
                    "outputs": [],
                    "metadata": {"stack_trace": 'File "C:\\\\code\\\\net.py", line 7, in forward'},
                    "name": "check",
                }
            ],
            "tensor_values": {
                "x": {"dtype": 13, "sizes": [SIZE, {"as_int": 3}], "strides": [{"as_int": 3}, {"as_int": 1}]}
            },
            "sym_bool_values": {"ne": {"as_expr": {"expr_str": CHECK}}},
        },
        "signature": {"input_specs": [{"user_input": X}], "output_specs": [{"user_output": X}]},
    },
    "range_constraints": {"s0": {"min_val": 4, "max_val": 64}},
    "guards_code": ["(L['x'].size()[0] % 4) == 0"],
}


def archive(**files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, document in files.items():
            file.writestr(f"root/models/{name}.json", json.dumps(document))
    return stream.getvalue()


def test_every_part_counts(tmp_path):
    (path := tmp_path / "model.pt2").write_bytes(archive(model=PROGRAM))
    result = minimize(read(path)).to_json()
    assert [guard["expr"] for guard in result["guards"]] == ["8 <= x_size0 <= 64", "x_size0 % 4 == 0"]
    assert "net.py:7 in forward (check)" in [assertion.name for assertion in read(path).assertions]
    assert result["inputs"] == {"x": {"shape": ["x_size0", "3"], "dtype": ["bfloat16"]}}


def test_several_programs_are_compilations():
    data = archive(small=PROGRAM, large=PROGRAM | {"range_constraints": {"s0": {"min_val": 60, "max_val": 128}}})
    assert [trace.compilation for trace in parse_all(data)] == ["small", "large"]
    united = minimize(parse(data, options=ModelOptions(compilation="all")))
    assert [guard.expr for guard in united.guards] == ["8 <= x_size0 <= 128", "x_size0 % 4 == 0"]


def test_an_archive_from_before_guards_were_stored():
    [warning] = parse(archive(model={key: PROGRAM[key] for key in ("graph_module", "range_constraints")})).warnings
    assert "did not store" in warning


def test_code_in_an_archive_is_not_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    document = json.loads(json.dumps(PROGRAM | {"guards_code": [code]}).replace(CHECK, code))
    assert len(parse(archive(model=document)).not_understood) == 2
    assert not list(tmp_path.iterdir())


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key))


@pytest.mark.parametrize("wrong", [None, -1, 1.5, "u0 +", "1.5", [], {}, [[]], True])
def test_any_wrong_field_gives_an_answer_or_an_input_error(wrong):
    refused = 0
    for *path, last in places(PROGRAM):
        parent = document = copy.deepcopy(PROGRAM)
        for key in path:
            parent = parent[key]
        parent[last] = wrong
        try:
            json.dumps(minimize(parse(archive(model=document)), z3=False).to_json())
        except InputError:
            refused += 1
    assert refused > 5


@pytest.mark.parametrize("data", [archive(model=PROGRAM)[:-30], b"PK\x03\x04", archive()])
def test_what_is_no_archive_of_a_program(data):
    with pytest.raises(InputError, match="archive"):
        parse(data, "pt2")


def test_a_graph_past_the_limit_is_not_unpacked(monkeypatch):
    monkeypatch.setattr(archives, "MAX_GRAPH_BYTES", 100)
    with pytest.raises(LimitError):
        parse(archive(model=PROGRAM))


def test_the_command_and_the_service_make_the_same_contract(shapegate, client, tmp_path):
    (path := tmp_path / "model.pt2").write_bytes(data := archive(model=PROGRAM))
    assert json.loads(shapegate("contract", path).out) == client.post("/v1/contract", content=data).json()
    assert client.put("/v1/contracts/exported", content=data).is_success
    assert client.post("/v1/minimize", content=data[:-30]).status_code == 400

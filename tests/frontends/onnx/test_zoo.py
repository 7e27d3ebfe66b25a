"""Whole models: the labelled zoo, and a published one."""

import pytest
from needs import SHARED, need_published, need_shared
from onnx_judge import Runtime, agrees, read_labels
from onnx_models import guards, verdict_of

from shapegate.frontends import ModelOptions, read
from shapegate.guards.contracts import edges, make_contract


@pytest.mark.parametrize("name", sorted(path.stem for path in (SHARED / "zoo").glob("*.onnx")))
def test_the_zoo(name):
    contract = make_contract(read(need_shared(f"zoo/{name}.onnx"), options=ModelOptions(as_written=True)))
    assert contract.basis == "model"
    for shapes, outputs in read_labels(SHARED / f"zoo/{name}.labels.jsonl"):
        if outputs is not None or not contract.deferred:
            assert agrees(verdict_of(contract, shapes), outputs), shapes


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unet_ts", ["x_size2 % 8 == 0", "x_size3 % 8 == 0"]),
        ("convnext_dynamo", ["x_size2 >= 32", "x_size3 >= 32"]),
        ("nonzero_topk_helper", ["scores_size0 >= 5"]),
    ],
)
def test_contracts_read_like_the_rules(name, expected):
    assert guards(make_contract(read(need_shared(f"zoo/{name}.onnx")))) == expected


def test_minilm_at_its_edges():
    path = need_published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    contract, runtime = make_contract(read(path, options=ModelOptions(allow_empty=True))), Runtime(path)
    longest = [{name: [1, length] for name in contract.inputs} for length in (512, 513)]
    assert [contract.admits(shapes) for shapes in longest] == [True, False]
    for shapes in longest + [edge.inputs for edge in edges(contract, 40).edges]:
        if contract.admits(shapes) or contract.check(shapes, nearest=False).certain:
            assert verdict_of(contract, shapes) == runtime.shapes(shapes), shapes

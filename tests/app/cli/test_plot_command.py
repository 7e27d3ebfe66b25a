import json
from collections import Counter
from xml.etree import ElementTree

import pytest
from contract_cases import from_trace, written
from needs import need_module


@pytest.fixture
def image(tmp_path):
    from_trace().save(path := tmp_path / "C.json")
    return path


def test_the_command_and_the_routes_give_one_map(shapegate, client, image):
    status, out, _ = shapegate("plot", image, "x=2x3x64x64", "--axes", "x:0,3", "--range", "x:0,3=30..33", "--json")
    question = {"inputs": {"x": [2, 3, 64, 64]}, "axes": ["x:0,3"], "ranges": {"x:0,3": [30, 33]}}
    answer = client.post("/v1/map", json=question | {"contract": json.loads(image.read_text())}).json()
    assert (status, json.loads(out)) == (0, answer)
    assert [[cell is None for cell in row] for row in answer["cells"]] == [
        [batch <= 32 and width == 32 for width in range(30, 34)] for batch in range(30, 34)
    ]
    client.put("/v1/contracts/mapped", content=image.read_bytes()).raise_for_status()
    assert client.post("/v1/contracts/mapped/map", json=question).json() == answer | {"version": 1}


@pytest.mark.parametrize("side", [64, 512, 1000])
def test_the_picture_shows_every_admitted_cell_alike(shapegate, image, tmp_path, side):
    need_module("matplotlib")
    numpy, pillow = need_module("numpy"), need_module("PIL.Image")
    assert shapegate("plot", image, "--range", f"x:2,3=1..{side}", "-o", tmp_path / "map.PNG").status == 0
    pixels = numpy.asarray(pillow.open(tmp_path / "map.PNG").convert("RGB"))
    admitted = (pixels == (0x0B, 0x7A, 0x69)).all(axis=2)
    sizes, scale = len(range(32, side + 1, 16)), max(640 // side, 1)
    in_each_column = Counter(admitted.sum(axis=0))
    assert in_each_column[sizes * scale] == sizes * scale


def test_names_stay_text_in_a_strip_of_huge_sizes(shapegate, tmp_path):
    need_module("matplotlib")
    written({"$\\frac{<b>$\x01": ["n"]}, ["n % 2 == 0"]).save(path := tmp_path / "C.json")
    assert shapegate("plot", path, "--range", f"n={2**63 - 8}..", "-o", tmp_path / "map.svg").status == 0
    assert ElementTree.parse(tmp_path / "map.svg").getroot().tag.endswith("svg")
    assert str(2**63 - 8) in (tmp_path / "map.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name the picture"), (["-o", "map.txt"], "must end in .png"), (["-o", "no/map.png"], "cannot write")],
)
def test_a_picture_that_cannot_be_written(shapegate, image, monkeypatch, tmp_path, arguments, message):
    need_module("matplotlib")
    monkeypatch.chdir(tmp_path)
    status, _, err = shapegate("plot", image, *arguments)
    assert (status, message in err) == (2, True)

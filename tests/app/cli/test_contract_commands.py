import json
import subprocess
import sys

import pytest
from contract_cases import IMAGE_TRACE, from_trace, written

from shapegate.datasets import example_path
from shapegate.guards.contracts import Contract


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trace.json").write_text(json.dumps(IMAGE_TRACE))
    from_trace().save("C.json")
    return tmp_path


def documents(text):
    return [json.loads(line) for line in text.splitlines()]


def test_contract_and_show(shapegate, folder):
    status, out, err = shapegate("contract", "trace.json", "-o", "made.json", "--assume", "x.shape[0] <= 8")
    assert (status, out) == (0, "") and "one traced path" in err
    made = Contract.load("made.json")
    assert made.assumptions == ("contiguous", "x.shape[0] <= 8") and made.digest.startswith("sha256:")
    assert shapegate("contract", "trace.json", "--assume", "x.shape[0] <= 8").out == (folder / "made.json").read_text()
    shown = shapegate("show", "made.json").out
    assert "x: [b, 3, h, w], float32" in shown and "one traced path" in shown
    guards, _, assumptions = shown.partition("Assumptions:")
    assert "b >= 1" in guards and "b <= 8" in assumptions and "b <= 8" not in guards


def test_a_failure_leaves_the_output_file_alone(shapegate, folder):
    before = (folder / "C.json").read_text()
    status, _, err = shapegate("contract", "trace.json", "-o", "C.json", "--assume", "x.shape[0] > 99")
    assert status == 2 and "no valid input" in err and (folder / "C.json").read_text() == before


@pytest.mark.parametrize("shape", ["1x3x224x224", "1X3X224X224", "1,3,224,224", "[1, 3, 224, 224]", "1x3x224x224:FP32"])
def test_check_admits(shapegate, shape):
    status, out, _ = shapegate("check", "C.json", f"x={shape}")
    assert (status, out.splitlines()[:2]) == (0, ["admitted", "  y=1x14x14:float32"])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (["x=1x3x250x224"], "Nearest valid: x=1x3x256x224"),
        (["x=-1x3x224x224"], "cannot be negative"),
        (["x=1x3x224x224:int8"], "must be float32"),
        (["x=scalar"], "rank 0"),
        ([], "x is missing"),
    ],
)
def test_check_refuses(shapegate, shapes, message):
    status, out, _ = shapegate("check", "C.json", *shapes)
    assert status == 1 and message in out


def test_what_sample_prints_is_what_check_reads(shapegate):
    inputs = {"a=b:0": {"shape": ["n", 2], "strides": ["s", 1], "storage_offset": "o"}, "t": []}
    written(inputs, ["s == 3 * n", "o % 2 == 1", "k < n"], integers={"k": "k"}).save("S.json")
    for line in shapegate("sample", "S.json", "-n", 4).out.splitlines():
        assert shapegate("check", "S.json", *line.replace("'", "").split()).status == 0, line


def test_requests_as_people_save_them(shapegate, folder):
    lines = [
        '{"inputs": {"x": [1, 3, 32, 48]}, "valid": true, "score": NaN}',
        "",
        '{"inputs": {"x": {"shape": [1, 3, 40, 48], "dtype": "FP32"}}}',
    ]
    (folder / "r.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    status, out, _ = shapegate("check", "C.json", "--requests", "r.jsonl", "--json")
    first, second = documents(out)
    assert list(first.items())[:4] == [
        ("admitted", True),
        ("outputs", {"y": [1, 2, 3]}),
        ("violations", []),
        ("nearest", None),
    ]
    assert (status, second["admitted"], second["nearest"]) == (1, False, {"x": [1, 3, 48, 48]})


def test_a_bad_line_costs_the_others_nothing(shapegate, folder):
    good = '{"inputs": {"x": [1, 3, 32, 32]}}'
    (folder / "r.jsonl").write_text("\n".join([good, "{oops", "[1]", good]))
    status, out, err = shapegate("check", "C.json", "--requests", "r.jsonl", "--json")
    assert [(line["admitted"], line.get("line")) for line in documents(out)] == [
        (True, None),
        (False, 2),
        (False, 3),
        (True, None),
    ]
    assert status == 2 and "line 2" in err


def test_check_reads_a_pipe_and_loads_neither_z3_nor_sympy():
    command = [sys.executable, "-X", "importtime", "-m", "shapegate.app.cli", "check", "C.json", "--requests", "-"]
    done = subprocess.run(command, input='{"inputs": {"x": [1, 3, 250, 32]}}', text=True, capture_output=True)
    assert done.returncode == 1 and "nearest: 256" in done.stdout
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "shapegate" in loaded and not loaded & {"z3", "sympy", "torch", "onnx", "fastapi"}


def test_nearest(shapegate):
    assert shapegate("nearest", "C.json", "x=1x3x250x250", "--mode", "crop")[:2] == (0, "x=1x3x240x240\n")
    assert shapegate("nearest", "C.json", "x=1x3x250x250", "--hold", "x:2")[:2] == (1, "none exists\n")
    status, out, _ = shapegate("nearest", "C.json", "x=1x3x250x250", "--json")
    assert (status, json.loads(out)) == (0, {"status": "found", "nearest": {"x": [1, 3, 256, 256]}, "change": 12})
    written({"x": ["a", "b"]}, ["a * b == 10007 * 10009", "a > 1", "b > 1"]).save("hard.json")
    status, out, _ = shapegate("nearest", "hard.json", "x=5x5", "--budget", 5, "--no-z3")
    assert status == 3 and "gave up" in out


def test_sample(shapegate, folder):
    status, out, _ = shapegate("sample", "C.json", "-n", 50, "--seed", 1, "--json")
    assert status == 0 and len(set(out.splitlines())) == 50
    (folder / "r.jsonl").write_text(out)
    assert shapegate("check", "C.json", "--requests", "r.jsonl").status == 0
    video = ["--aspect", "16:9", "--range", "x:2=360..1080", "--range", "x:0=1"]
    status, out, err = shapegate("sample", "C.json", *video)
    assert (status, len(out.splitlines())) == (0, 5) and "x=1x3x720x1280" in out and "no more" in err
    assert shapegate("sample", "C.json", "--sizes", "x:2", "--range", "h=..70").out == "32 48 64\n"
    assert shapegate("sample", "C.json", "--where", "h == 33", "--json") == (1, "", "none exists\n")
    cases = documents(shapegate("sample", "C.json", "--edges", "--json").out)
    assert {case["admitted"] for case in cases} == {True, False}


def test_solve(shapegate):
    status, out, _ = shapegate("solve", "C.json", "y=2x?x14")
    assert status == 0 and "x.shape[3] == 224" in out
    assert shapegate("solve", "C.json", "y=2x1x14")[:2] == (1, "none exists\n")


def test_diff_suits_a_ci_step(shapegate):
    from_trace(assumptions=["h % 32 == 0"]).save("narrow.json")
    assert shapegate("diff", "narrow.json", "C.json").status == 0
    status, out, _ = shapegate("diff", "C.json", "narrow.json")
    assert status == 1 and "only C.json admits x=" in out and "multiple of 32 (assumption h % 32" in out


def test_compose(shapegate):
    written({"t": ["b", "p", "q"]}, ["p == q"], {"z": ["b", 10]}).save("head.json")
    assert (
        shapegate("compose", "C.json", "head.json", "--connect", "y=t", "--declare", "z=?x10", "-o", "P.json")[0] == 0
    )
    assert "(head: guard)" in shapegate("check", "P.json", "x=1x3x32x48").out
    status, _, err = shapegate("compose", "C.json", "head.json", "--declare", "z=?x11")
    assert status == 1 and "z.shape[1] is declared 11" in err


def test_emit_says_what_is_lost(shapegate, folder):
    status, out, err = shapegate("emit", "C.json", "--to", "trtexec", "--range", "x:2,3=..512")
    assert status == 0 and "--maxShapes=x:32x3x512x512" in out and "lost: x.shape[2] % 16 == 0" in err
    assert "--optShapes=x:1x3x640x640 " in shapegate("emit", "C.json", "--to", "trtexec", "--opt", "x:2,3=640").out
    assert shapegate("emit", "C.json", "--to", "c", "--prefix", "unet", "-o", "unet.h") == (0, "", "")
    assert "unet_admits" in (folder / "unet.h").read_text()


def test_assumptions_on_minimize_are_recorded_and_verified(shapegate, folder):
    path = example_path("resnet18.smt2")
    out = shapegate("minimize", path, "--assume", "contiguous", "--assume", "x.shape[0] <= 8", "--json").out
    assert (
        json.loads(out)["assumptions"] == ["contiguous", "x.shape[0] <= 8"] and "stride" not in out.split("layouts")[0]
    )
    assert "contiguous: " in shapegate("assumptions", path).out
    (folder / "r.json").write_text(shapegate("minimize", "trace.json", "--assume", "h == w", "--json").out)
    status, out, _ = shapegate("verify", "trace.json", "r.json")
    assert status == 0 and "Assuming: h == w" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "missing.json", "x=1"], "cannot read missing.json"),
        (["contract", "C.json"], "a contract already"),
        (["check", "C.json", "1x3x32x32"], "write a shape as"),
        (["check", "C.json", "x=1x3x32.0x32"], "write a shape as"),
        (["check", "C.json", "x=1", "x=2"], "given twice"),
        (["check", "C.json", "--requests", "."], "cannot read"),
        (["sample", "C.json", "--range", "x:2=big"], "write a range as"),
        (["solve", "C.json", "y=1x2x2:fp32"], "list of sizes"),
        (["contract", "trace.json", "-o", "no/folder.json"], "cannot write"),
    ],
)
def test_bad_input(shapegate, arguments, message):
    status, _, err = shapegate(*arguments)
    assert status == 2 and message in err


def test_the_mode_may_be_in_capitals(shapegate):
    assert shapegate("nearest", "C.json", "x=1x3x33x32", "--mode", "PAD").out == "x=1x3x48x32\n"

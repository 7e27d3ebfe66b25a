"""Every command that takes a contract takes a source too, and answers the same."""

import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from shapegate.app import cli
from shapegate.datasets import example_path

COMMAND = [sys.executable, "-m", "shapegate.app.cli"]


def trace(multiple):
    return json.dumps({"inputs": {"x": ["n", 3]}, "asserts": [f"n % {multiple} == 0"], "outputs": {"y": ["n // 4"]}})


@pytest.fixture(autouse=True)
def files(shapegate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("made").mkdir()
    Path("four.json").write_text(trace(4))
    Path("eight.json").write_text(trace(8))
    assert shapegate("contract", "four.json", "--assume", "n <= 64", "-o", "made/four.json").status == 0


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("check x=8x3", 0), ("check x=68x3", 1), ("show", 0), ("nearest x=99x3", 0), ("sample -n 3", 0),
        ("solve y=17", 1), ("emit --to python", 0), ("plot --json", 0),
    ],
)  # fmt: skip
def test_a_source_gives_the_answer_of_its_contract(shapegate, arguments, status):
    name, *rest = arguments.split()
    direct = shapegate(name, "four.json", *rest, "--assume", "n <= 64")
    assert direct == shapegate(name, "made/four.json", *rest)
    assert direct.status == status and direct.out


def test_diff_takes_sources_and_contracts_in_any_mix(shapegate):
    assert shapegate("diff", "eight.json", "four.json").status == 0
    assert shapegate("diff", "four.json", "eight.json").status == 1
    assert shapegate("diff", "four.json", "made/four.json").status == 1
    assert shapegate("diff", "four.json", "made/four.json", "--assume", "n <= 64").status == 0


def test_compose_takes_sources(shapegate):
    Path("next.json").write_text(json.dumps({"inputs": {"y": ["m"]}, "asserts": ["m % 3 == 0"]}))
    assert shapegate("compose", "four.json", "next.json", "-o", "both.json").status == 0
    assert [n for n in range(1, 25) if shapegate("check", "both.json", f"x={n}x3").status == 0] == [12, 24]


def test_an_onnx_model_is_a_source(shapegate):
    pytest.importorskip("onnx")
    model = example_path("masked.onnx")
    assert shapegate("contract", model, "--allow-empty", "-o", "C.json").status == 0
    assert shapegate("show", model, "--allow-empty") == shapegate("show", "C.json") != shapegate("show", model)


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
@pytest.mark.parametrize("name", ["four.json", "made/four.json"])
def test_a_pipe_is_read_once(path, name):
    done = subprocess.run([*COMMAND, "check", path, "x=8x3"], input=Path(name).read_bytes(), capture_output=True)
    assert done.returncode == 0 and b"y=2" in done.stdout


@pytest.mark.parametrize("arguments", ["diff - -", "check - --requests -"])
def test_standard_input_is_one_file(shapegate, arguments):
    assert shapegate(*arguments.split()) == (2, "", "error: standard input (-) can be read only once\n")


@pytest.mark.parametrize("option", ["--strided", "--allow-empty", "--assume=positive", "--rank=x=2"])
def test_options_for_a_source_are_not_ignored_on_a_contract(shapegate, option):
    status, _, err = shapegate("check", "made/four.json", "x=8x3", option)
    assert status == 2 and "a contract already" in err


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text[:16],
        lambda text: text[1:],
        lambda text: re.sub(r'"format": \d,', "", text),
        lambda text: text.replace('"format":', '"format": 1, "format":'),
        lambda text: json.dumps(json.loads(text), sort_keys=True)[:-1],
        lambda text: f"<<<<<<< HEAD\n{text}",
    ],
)
def test_a_damaged_contract_is_not_taken_for_a_trace(shapegate, client, damage):
    Path("bad.json").write_text(damage(Path("made/four.json").read_text()))
    status, _, err = shapegate("show", "bad.json")
    assert status == 2 and err.startswith("error: bad.json")
    for message in (err, client.put("/v1/contracts/bad", content=Path("bad.json").read_bytes()).json()["error"]):
        assert "the contract is damaged" in message or 'it has no "format"' in message


def test_a_damaged_trace_is_not_taken_for_a_contract(shapegate):
    Path("bad.json").write_text(trace(4)[:-1])
    status, _, err = shapegate("diff", "made/four.json", "bad.json")
    assert status == 2 and err.startswith("error: bad.json, line 1") and "contract" not in err


@pytest.mark.parametrize("workers", [1, 2])
def test_the_gate_takes_a_source(shapegate, monkeypatch, workers):
    from fastapi.testclient import TestClient

    from shapegate.app.server import runner

    def run(create_app, settings):
        request = {"inputs": [{"name": "x", "shape": [68, 3], "datatype": "FP32", "data": [0] * 204}]}
        with TestClient(create_app(settings)) as client:
            answers.append(client.post("/v2/models/m/infer", json=request))

    answers = []
    monkeypatch.setattr(runner, "run", run)
    with socket.socket() as upstream:
        upstream.bind(("127.0.0.1", 0))
        flags = ["--upstream", f"127.0.0.1:{upstream.getsockname()[1]}", "--workers", workers, "--assume", "n <= 64"]
        assert shapegate("gate", "--contract", "m=four.json", *flags).status == 0
    assert answers[0].status_code == 400 and "64" in answers[0].json()["error"]


def test_the_help_lists_every_command(shapegate):
    modules = {path.stem for path in (Path(cli.__file__).parent / "commands").glob("[a-z]*.py")}
    assert set(cli.COMMANDS) == modules
    assert all(f"\n  {name} " in shapegate("--help").out for name in modules)
    assert all(shapegate(name, "--help").status == 0 for name in modules)
    assert "Did you mean 'minimize'?" in shapegate("minimise").err


def test_minimize_loads_no_other_command_and_no_contract():
    program = "import sys, atexit, shapegate.app.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    loaded = subprocess.check_output([sys.executable, "-c", program, "minimize", "four.json"], text=True).split()
    assert [name for name in loaded if ".commands." in name] == ["shapegate.app.cli.commands.minimize"]
    assert "shapegate.guards.contracts" not in loaded

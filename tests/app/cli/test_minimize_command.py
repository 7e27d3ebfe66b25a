import io
import itertools
import json
import math
import os
import pty
import subprocess
import sys

import pytest

from shapegate.app import sources

COMMAND = [sys.executable, "-m", "shapegate.app.cli"]
TRACE = {
    "symbols": {"n": {"min": 1, "max": 40, "example": 16}},
    "asserts": ["n % 8 == 0", "n % 4 == 0", "n // 8 != 3"],
    "outputs": {"y": ["n // 8"]},
}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return str(tmp_path / name)

    return write


def lines_of(out):
    return [json.loads(line) for line in out.splitlines()]


def test_json_guards_admit_what_the_trace_admits(shapegate, write):
    path = write("t.json", TRACE)
    status, out, err = shapegate("minimize", path, "--json")
    [result] = lines_of(out)
    assert (status, err, result["source"], result["basis"]) == (0, "", path, "trace")
    assert set(result["stats"]) == {"asserts", "z3_calls", "seconds"}
    admitted = [n for n in range(-20, 80) if all(eval(g["expr"], {"math": math, "n": n}) for g in result["guards"])]
    assert admitted == [8, 16, 32, 40]
    assert eval(result["outputs"]["y"][0], {"n": 32}) == 4


def test_the_report_groups_guards_by_tensor_and_states_its_basis(shapegate, write):
    path = write("t.txt", "k >= 7\nx_size0 >= mask_size0\nmask_size1 % 2 == 0\nx_size1 % 3 == 0\n")
    status, out, _ = shapegate("minimize", path)
    *lines, basis, counts = out.splitlines()
    groups = {}
    for line in lines:
        if line.startswith(" "):
            groups[next(reversed(groups))] += line
        else:
            groups[line] = ""
    assert status == 0
    assert list(groups) == ["Guards on x", "Guards on mask", "Guards on x, mask", "Other guards"]
    assert "x_size1 % 3 == 0" in groups["Guards on x"]
    assert "mask_size1 % 2 == 0" in groups["Guards on mask"]
    assert "k >= 7" in groups["Other guards"]
    assert basis.startswith("Basis: one traced path")
    assert " assertions -> " in counts


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_file_does_not_stop_the_rest(shapegate, write, jobs):
    files = [write("bad.txt", "n > 1\nn % == 0\n"), write("good.json", TRACE), "missing.smt2"]
    status, out, _ = shapegate("minimize", "--json", "--jobs", jobs, *files)
    bad, good, missing = results = lines_of(out)
    assert status == 2
    assert [result["source"] for result in results] == files
    assert (bad["line"], bad["column"]) == (2, 5)
    assert "guards" not in bad and "error" not in good
    assert "No such file" in missing["error"]


def test_errors_for_people_go_to_standard_error(shapegate, write):
    bad, good = write("bad.json", {"asserts": [3]}), write("good.json", TRACE)
    status, out, err = shapegate("minimize", bad, good)
    assert status == 2
    assert err.startswith(f"error: {bad}: asserts[0]: ") and err.count("\n") == 1
    assert out.startswith(f"== {good}\n")


def test_a_limit_has_its_own_exit_status(shapegate, write):
    status, _, err = shapegate("minimize", write("t.txt", "n > 9 ** 9 ** 9"))
    assert status == 4
    assert "limit" in err


@pytest.mark.parametrize("jobs", [1, 2])
def test_standard_input_among_files(shapegate, write, monkeypatch, jobs):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(TRACE).encode())))
    status, out, _ = shapegate("minimize", "--json", "-j", jobs, write("t.json", TRACE), "-")
    from_file, from_input = lines_of(out)
    assert (status, from_input["source"]) == (0, "-")
    assert from_input["guards"] == from_file["guards"]


def test_a_bug_is_reported_for_its_file_alone(shapegate, write, monkeypatch):
    calls, real = itertools.count(), sources.minimize
    monkeypatch.setattr(sources, "minimize", lambda *a, **k: real(*a, **k) if next(calls) else 1 / 0)
    path = write("t.json", TRACE)
    status, out, _ = shapegate("minimize", "--json", path, path)
    first, second = lines_of(out)
    assert status == 70
    assert "a bug" in first["error"] and second["guards"]


def test_names_cannot_steer_the_terminal(shapegate, write):
    path = write("t.smt2", "(declare-const |a\x1b[2Jb| Int) (assert (> |a\x1b[2Jb| 3))")
    status, out, err = shapegate("minimize", path, "no\x1b[2Jfile")
    assert status == 2
    assert "\x1b" not in out + err
    assert "\\x1b[2J" in err


def test_a_small_file_imports_nothing_heavy(write):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "minimize", write("t.json", TRACE)],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in run.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"z3", "sympy", "fastapi", "numpy", "rich", "onnx", "torch", "sqlalchemy"}


def test_a_progress_bar_is_drawn_on_a_terminal_and_keeps_out_of_the_output(write):
    path = write("t.json", TRACE)
    terminal, device = pty.openpty()
    run = subprocess.run(
        [*COMMAND, "minimize", "--json", path, path],
        stdout=subprocess.PIPE,
        stderr=device,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    drawn = os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(device)
    assert b"Minimizing" in drawn and b"1/2" in drawn
    assert len(lines_of(run.stdout)) == 2


def test_a_contradiction_is_an_answer(shapegate, write):
    path = write("t.txt", "n > 5\nm > 1\nn < 3\n")
    status, out, _ = shapegate("minimize", path)
    assert status == 0
    assert "No input is admitted" in out and "n > 5" in out and "n < 3" in out and "m > 1" not in out
    [result] = lines_of(shapegate("minimize", "--json", path).out)
    assert [origin["line"] for origin in result["conflict"]] == [1, 3]


def test_an_example_that_breaks_an_assertion_is_reported(shapegate, write):
    out = shapegate("minimize", write("t.json", {"symbols": {"n": {"example": 3}}, "asserts": ["n % 2 == 0"]})).out
    assert "Warning: the example is not used" in out

"""Logs and errors as people paste them. None of this needs torch."""

import json
import random
import subprocess
import sys

import pytest
from needs import need_shared
from torch_texts import DYNAMIC, ERROR, dynamic, meaning, tree

from shapegate.frontends import ModelOptions, parse, parse_all, read, read_all
from shapegate.guards import InputError, minimize
from shapegate.guards.contracts import make_contract, sample
from shapegate.solver import holds

LOG = dynamic("Eq(Mod(s7, 4), 0)", "[guard suppressed] s7 > 9", id_="0/0") + tree(
    "0/1", None, "N % 4 != 0", "5 <= N <= 9"
)


def admitted(text, **options):
    trace = parse(text, options=ModelOptions(**options))
    return [n for n in range(40) if all(holds(a.term, {"x_size0": n}) for a in trace.assertions)]


def test_guards_keep_their_places():
    [guard] = [g for g in minimize(parse(dynamic("s7 > 1", "Eq(Mod(s7, 4), 0)"))).guards if "%" in g.expr]
    assert ("net.py:1 in run (b.py:9 in view)", 4) in guard.origins


@pytest.mark.parametrize(
    "change",
    [
        lambda line: f"[rank3]:{line}",
        lambda line: f"web-1  | 2026-01-02T03:04:05Z {line}",
        lambda line: f"#12 3.45 {line}",
        lambda line: f"\x1b[1;36m(Worker pid=7)\x1b[0;0m {line}\x1b[0m",
        lambda line: f"> {line}  \r",
        lambda line: f"E   {line}",
        lambda line: line.partition("] ")[2] if line[:1] in ("I", "V") else line,
        lambda line: f"{line}\n",
        lambda line: line.replace("  ", "\xa0 "),
    ],
)
@pytest.mark.parametrize("text", [LOG, ERROR])
def test_what_stands_around_a_line_changes_nothing(text, change):
    assert meaning("\n".join(map(change, text.split("\n")))) == meaning(text)


@pytest.mark.parametrize("text", [repr(ERROR), json.dumps({"error": ERROR}), " ".join(ERROR.split()), ERROR + ERROR])
def test_an_error_that_lost_its_line_ends_or_is_repeated(text):
    assert [guards for guards, _ in meaning(text)] == [["8 <= x_size1 <= 64", "x_size1 % 2 == 0"]]


def test_an_error_is_diagnosed():
    assert minimize(parse(ERROR)).to_json()["diagnosis"] == {
        "all_hold": False,
        "dims": [
            {
                **{"name": "n", "symbol": "x_size1", "min": 8, "max": 64},
                "fix": "_n = Dim('_n', min=2, max=16); n = 4*_n",
                "fix_effect": {"min": 8, "max": 64, "valid": 29, "kept": 15, "still_fails": None},
            }
        ],
        "guards": [
            {"expr": "x_size1 // 4 != 1", "line": 2, "verdict": "implied", "counterexample": None, "z3_calls": 0},
            {
                "expr": "x_size1 % 2 == 0",
                "line": 3,
                "verdict": "not-implied",
                "counterexample": {"x_size1": 9},
                "z3_calls": 0,
            },
        ],
    }


def test_an_older_error_and_a_derived_dim():
    text = (
        "Not all values of 8*k = L['x'].size()[1] in the specified range 16 <= 8*k <= 64 satisfy the generated guard "
        "Ne(Mod(L['x'].size()[1] + 1, 8), 0)."
    )
    assert minimize(parse(text)).diagnosis.all_hold
    assert not minimize(parse(text.replace("8*k", "k"))).diagnosis.all_hold


def test_interleaved_ranks_stay_apart():
    logs = [[f"[rank{n}]:{line}" for line in dynamic(f"s7 < {n + 20}", id_="0/0").splitlines()] for n in (0, 1)]
    text = "\n".join(line for pair in zip(*logs, strict=True) for line in pair)
    assert [admitted(text, compilation=f"rank{n}:0/0")[-1] for n in (0, 1)] == [19, 20]


def test_a_restarted_compilation_counts_once_and_a_repeated_id_twice():
    first = dynamic("s7 < 30", id_="0/0").replace("produce_guards", "")
    text = first + dynamic("s7 < 20", id_="0/0_1") + dynamic("s7 < 18", id_="0/0")
    assert [trace.compilation for trace in parse_all(text)] == ["0/0", "0/0#2"]
    assert admitted(text, compilation="1")[-1] == 19


def test_choosing_and_uniting():
    text = tree("0/0", 3) + tree("0/1", None, "12 % (N - 6) == 0", "N > 8") + tree("0/2", None, "N == 6 or N == 30")
    assert admitted(text, compilation="[0/1]") == [9, 10, 12, 18]
    assert admitted(text, compilation="0/*") == admitted(text, compilation="all") == [3, 6, 9, 10, 12, 18, 30]
    assert admitted(text, compilation="1, 0/2") == [3, 6, 30]
    with pytest.raises(InputError, match="3 compilations: 0/0, 0/1, 0/2"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "choice", "message"),
    [
        (LOG, "7/7", "they are 0/0, 0/1"),
        (tree("0/0", 3) + tree("0/1", 4, dtype="half"), "all", "different dtypes"),
        (tree("0/0", 3) + tree("0/1", "4, 4"), "all", "different ranks"),
        (tree("0/0", 3) + tree("1/0", 4).replace("'x'", "'y'"), "all", "different inputs"),
        (dynamic("s7 > 2").replace(" [guard added]", "\n[guard added]"), None, "line 3: .* wrapped"),
        (tree("0/0", None, "(N % 4"), None, "line 4: .* cut off"),
        (ERROR.replace(" satisfy", "\n\nsatisfy"), None, "line 2: .* wrapped"),
        ("Traceback (most recent call last):\nKeyError: 3", None, "no error about PyTorch's dynamic shapes"),
        (DYNAMIC + "create_env", None, "found no shape guards"),
        ("GuardOnDataDependentSymNode: Could not guard on u0 > 0", None, "a tensor's values"),
    ],
)
def test_what_cannot_be_read_says_why(text, choice, message):
    with pytest.raises(InputError, match=message):
        parse_all(text, options=ModelOptions(compilation=choice))


@pytest.mark.parametrize(
    ("guard", "python"),
    [
        ("Eq(s7/3 + 2/3, floor(s7/3 + 2/3))", "(n + 2) % 3 == 0"),
        ("((s7 > 9) & ~(s7 > 12)) | Eq(s7**2, 16)", "9 < n <= 12 or n == 4"),
        ("Eq(BitwiseFn_bitwise_and(s7 + 7, -8), 16)", "(n + 7) & -8 == 16"),
        ("BitwiseFn_bitwise_xor(s7, 21) > BitwiseFn_bitwise_or(s7, 5)", "n ^ 21 > n | 5"),
        ("Eq(Piecewise((1, s7 < 9), (0, True)), 1)", "n < 9"),
        ("Eq(IsNonOverlappingAndDenseIndicator(4, s7, 1, s7, 1, 99), 0)", "False"),
        ("Eq(IsNonOverlappingAndDenseIndicator(4, 5, s7, 1), 1)", "n == 5"),
        ("Eq(TruncToInt(1.36363636363636*ToFloat(s7)), 45)", "int(120 / 88 * n) == 45"),
        ("Eq(PythonMod(5 - s7, -3), -1)", "(5 - n) % -3 == -1"),
    ],
)
def test_sympy_spellings_mean_what_python_does(guard, python):
    assert admitted(dynamic(guard)) == [n for n in range(2, 40) if eval(python)]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (dynamic("TruncToInt(1.36363636363636*ToFloat(s7)) > 3"), "read as 15/11"),
        (dynamic("s7 > 3").replace("produce_guards", ""), "ends early"),
        (tree("0/0", None, "N > 3").rsplit("\n", 2)[0], "ends inside"),
        (dynamic("s7 > 3", sizes=()), "lacks the create_symbol line of s7"),
        (dynamic("s7 > 3"), "static sizes"),
    ],
)
def test_gaps_are_warned_of(text, warning):
    assert any(warning in each for each in parse(text).warnings)


@pytest.mark.parametrize("guard", ["math.log2(N) > 3.5", "__import__('os').getpid() > N", "N & (N - 1) == 0"])
def test_a_guard_without_a_term_is_listed_as_not_understood(guard):
    trace = parse(tree("0/0", None, guard, "N > 3"))
    assert (trace.basis, [origin.line for origin in trace.not_understood], len(trace.assertions)) == ("trace", [4], 1)


def test_a_missing_rank_and_dtype_can_be_supplied():
    contract = make_contract(parse(ERROR, options=ModelOptions(ranks={"x": 3}, dtypes={"x": "half"})))
    assert contract.admits({"x": {"shape": [1, 8, 5], "dtype": "float16"}})
    assert not contract.admits({"x": [1, 8]})
    with pytest.raises(InputError, match="cannot have rank 1"):
        parse(ERROR, options=ModelOptions(ranks={"x": 1}))


def test_a_comment_does_not_make_a_trace_a_log():
    assert len(parse("# from [guard added] lines\nn > 1  # symbolic_shapes.py\n").assertions) == 1


def test_damage_gives_an_answer_or_an_input_error():
    rng, outcomes = random.Random(0), set()
    for _ in range(400):
        text = list(rng.choice([LOG, ERROR]))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.choice([0, 1, 8])] = rng.choice(["", "\n", "(", "0", "-", ".5", "[", " ", "u1", ","])
        try:
            outcomes.add(bool([minimize(trace, z3=False).to_json() for trace in parse_all("".join(text))]))
        except InputError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_reading_imports_neither_torch_nor_sympy():
    code = (
        "import sys; from shapegate.frontends import parse_all; import shapegate.frontends.pytorch.export.archives;"
        "parse_all(sys.stdin.read()); print({'torch', 'sympy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], input=LOG + ERROR, text=True) == "set()\n"


def test_the_shared_logs():
    folder = need_shared("torch-logs")
    assert [t.compilation for t in read_all(folder / "01_compile_dynamic_guards.log")] == ["0/0", "1/0", "1/1"]
    contract = make_contract(read(folder / "02_export_unet.log"))
    assert [contract.admits({"x": [2, 3, h, 24], "y": [h * 24, 5]}) for h in (4, 16, 18)] == [False, True, False]
    assert len(read(folder / "03_export_floats.log").assertions) == 29 + 3  # and three ranges
    errors = read_all(folder / "05_constraint_violation.log")
    padded, divided, _, crashed, branched = (minimize(trace).diagnosis for trace in errors)
    assert (len(crashed.dead_ends), branched.branches[0][1].verdict) == (1, "open")
    assert (padded.all_hold, len(padded.guards), padded.dims[0][1][2:4]) == (True, 5, (497, 62))
    assert [answer.counterexample["x_size0"] for _, answer in divided.guards[1:]] == [2, 2, 4]


def test_the_command_and_the_service_agree(shapegate, client, tmp_path):
    def untimed(document):
        return [each | {"stats": None, "source": None} for each in document.get("compilations", [document])]

    (path := tmp_path / "run.log").write_text(text := tree("0/0", 3) + tree("0/1", None, "N > 8") + ERROR)
    for choice, count in [({}, 3), ({"compilation": "0/*"}, 1)]:
        flags = [f"--{name}={value}" for name, value in choice.items()]
        printed = untimed(json.loads(shapegate("minimize", path, "--json", *flags).out))
        assert printed == untimed(client.post("/v1/minimize", content=text, params=choice).json())
        assert len(printed) == count
    report = shapegate("minimize", path).out
    assert "line 12, fails at n = 9: x_size1 % 2 == 0" in report
    assert "x_size0 >= 9  # net.py:2" in report
    assert "keeps 15 of the 29 valid sizes" in report
    assert shapegate("contract", path).status == 2
    served = client.post("/v1/contract", content=text, params={"compilation": "0/1"}).json()
    assert json.loads(shapegate("contract", path, "--compilation", "0/1").out) == served


@pytest.mark.parametrize(
    ("text", "is_whole"),
    [(tree("0/0", None, "N > 3"), True), (dynamic("s7 > 3"), False), (ERROR, False)],
    ids=["guards", "dynamic", "error"],
)
def test_a_source_that_lacks_static_sizes_says_so(shapegate, tmp_path, text, is_whole):
    (path := tmp_path / "run.log").write_text(text)
    assert ("what it admits passes its guards" in shapegate("minimize", path).out) == is_whole
    assert ("not_understood" in json.loads(shapegate("minimize", path, "--json").out)) != is_whole
    contract = make_contract(parse(text))
    assert not contract.check(sample(contract, 1).requests[0]).certain  # no log shows what is indexed


def test_a_guard_that_is_left_out_makes_no_refusal_certain():
    contract = make_contract(parse(tree("0/0", None, "math.log2(N) > 3.5", "N > 3")))
    assert [contract.check({"x": [n]}).certain for n in (2, 4)] == [False, False]


def test_valid_sizes_are_not_counted_where_another_size_decides_them():
    error = """Constraints violated (b)! For more information, run with TORCH_LOGS="+dynamic".
  - The values of b = L['y'].size()[0] must always be related to the values of a = L['x'].size()[0] by b = 2*a.
Suggested fixes:
  _a = Dim('_a', min=1, max=25)
  b = 2*_a
"""
    dims = minimize(parse(error)).diagnosis.to_json()["dims"]
    assert [dim["fix_effect"] for dim in dims if dim["fix"]] == [None]

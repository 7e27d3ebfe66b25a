"""Errors and recompiles in the forms of several releases, as people paste them. None of this needs torch."""

import json
import textwrap

import pytest
from torch_texts import ERROR, GUARDS, meaning, tree

from shapegate.frontends import ModelOptions, parse, parse_all
from shapegate.frontends.pytorch.compilations import choices
from shapegate.guards import InputError, minimize
from shapegate.guards.contracts import make_contract

ROWS = "L['grid'].size()[0]"


def violated(*violations, fixes=()):
    lines = ["Constraints violated (rows)!", *(f"  - {text}" for text in violations)]
    return "\n".join([*lines, *(["Suggested fixes:"] if fixes else []), *(f"  {fix}" for fix in fixes), ""])


def unproved(guard, declared="rows <= 40"):
    guard = guard.replace("N", ROWS).replace(f"{ROWS}e(", "Ne(")
    return f"Not all values of rows = {ROWS} in the specified range {declared} satisfy the generated guard {guard}"


def undecided(text, sizes="none", rest=""):
    return (
        f"GuardOnDataDependentSymNode: Could not guard on data-dependent expression {text} (unhinted: {text}).  "
        f"(Size-like symbols: {sizes})\n\nCaused by: (pool.py:31 in forward)\n{rest}"
    )


def diagnosis(text):
    return minimize(parse(text)).to_json()["diagnosis"]


@pytest.mark.parametrize(
    ("guard", "declared", "failing"),
    [
        ("N != 1.", "rows <= 40", 1),
        ("Ne(N, 0).", "rows <= 40", 0),
        ("N != 1.", "3 <= rows <= 40", None),
        ("Eq(Mod(N, 7), 0).", "14 <= rows <= 40", 15),
        ("2 <= N and N <= 9223372036854775807", "rows", None),
        ("N < 9223372036854775808.", "rows", None),
        ("9 <= N and N <= IntInfinity()", "5 <= rows", 5),
        ("2 <= N and N <= 12", "rows <= 40", 13),
    ],
)
def test_a_guard_is_judged_on_the_range_that_was_declared(guard, declared, failing):
    [judged] = diagnosis(violated(unproved(guard, declared)))["guards"]
    assert judged["counterexample"] == (None if failing is None else {"grid_size0": failing})
    assert judged["verdict"] == ("implied" if failing is None else "not-implied")
    assert ("only if the minimum" in judged.get("remark", "")) == (failing in (0, 1))


def test_one_dim_stands_on_several_inputs():
    fixed = "Not all values of rows = L['{}'].size()[{}] in the specified range are valid because rows was inferred"
    text = violated(*(fixed.format(*axis) + " to be a constant (12)." for axis in (("keys", 2), ("bias", 0))))
    contract = make_contract(parse(text))
    assert [contract.admits({"keys": [1, 1, 12], "bias": [n]}) for n in (11, 12)] == [False, True]


@pytest.mark.parametrize(("size", "remark"), [(1, "example of 2 or more"), (6, "fixed rows at the example's size")])
def test_a_size_that_was_fixed_is_explained(size, remark):
    text = violated(f"You marked rows as dynamic but your code specialized it to be a constant ({size}). If so, ...")
    assert remark in diagnosis(text)["guards"][0]["remark"]
    assert meaning(text)[0][0] == [f"rows == {size}"]


@pytest.mark.parametrize(
    ("text", "sizes", "outcome", "check"),
    [
        ("6*((u3//6)) <= u3", "none", "always holds", "torch._check(6 * (u3 // 6) <= u3)"),
        ("Eq(Mod(2*u0 + 1, 2), 0)", "none", "never holds", "torch._check((2 * u0 + 1) % 2 != 0)"),
        ("Max(1, u0) >= u0", "none", "always holds", "torch._check(torch.sym_max(1, u0) >= u0)"),
        ("(u0 < 3) | (u0 > 1)", "none", "always holds", "torch._check((u0 < 3) | (u0 > 1))"),
        ("(u0//2) <= u0", "u0", "always holds", "torch._check(u0 // 2 <= u0)"),
        ("(u0//2) >= 0", "none", "is open: true at u0 = 0; false at u0 = -1", None),
        ("Mod(u0, u1) < u1", "u1", "always holds", "torch._check(u0 % u1 < u1)"),
        ("Ne(u0, 1)", "u0", "is open: true at u0 = 0; false at u0 = 1", None),
        ("u0 > 70000", "u0", "is open: true at u0 = 70001; false at u0 = 0", None),
        ("u0 <= 9223372036854775807", "none", "always holds", "torch._check(u0 <= 9223372036854775807)"),
        ("Mod(u0*(u0 + 1), 2)", "none", "is always 0", "torch._check(u0 * (u0 + 1) % 2 == 0)"),
    ],
)
def test_a_data_dependent_condition_is_decided(text, sizes, outcome, check):
    [branch] = diagnosis(undecided(text, sizes))["branches"]
    assert (branch["outcome"], branch["check"]) == (outcome, check)
    assert branch["place"] == "pool.py:31 in forward"


def test_the_check_is_in_the_names_of_the_code():
    rest = "(These suggested fixes were derived by replacing `u0` with count or kept.shape[0] in it and its negation.)"
    assert diagnosis(undecided("Mod(u0, 5) < 5", rest=rest))["branches"][0]["check"] == "torch._check(count % 5 < 5)"


def test_the_place_is_in_the_code_of_the_user():
    culprit = 'Potential framework code culprit:\n  File "/lib/torch/_refs.py", line 8, in view\n    if n == 1:\n\n'
    stack = 'User Stack (most recent call last):\n  File "a.py", line 2, in f\n    g()\n  File "b.py", line 5, in g\n'
    assert diagnosis(undecided("u0 > 1", rest=culprit + stack))["branches"][0]["place"] == "b.py:5 in g"


def wrap(text, width, mark=""):
    pieces = (textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False) for line in text.split("\n"))
    return "\n".join(mark + piece for line in pieces for piece in line or [""])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.partition(": ")[2],
        lambda text: textwrap.indent(text, "# "),
        lambda text: textwrap.indent(text, "> > "),
        lambda text: "Here is the error:\n" + textwrap.indent(text, "# "),
        lambda text: "import torch\nexport(model, args)\n" + textwrap.indent(text, "# "),
        lambda text: text.rpartition("expression ")[2],
        lambda text: f"It fails:\n```\n{text}\n```\nWhy?",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: json.dumps({"error": text}),
        lambda text: wrap(text, 60),
        lambda text: wrap(text, 83, "# "),
        lambda text: wrap(text, 97, "> "),
        lambda text: f"Traceback (most recent call last):\n{text}\nDuring handling of it:\n{text}",
    ],
)
@pytest.mark.parametrize("text", [undecided("4*(((u1 + 3)//4)) - 2 > u1 - 3 - u0", "u0"), ERROR], ids=["data", "sizes"])
def test_how_an_error_is_pasted_changes_nothing(text, change):
    def verdicts(text):
        found = diagnosis(text)
        return [(each["expr"], each["verdict"]) for each in (*found["guards"], *found.get("branches", ()))]

    assert verdicts(change(text)) == verdicts(text) != []


def test_a_condition_with_the_example_put_in_is_marked():
    [branch] = diagnosis("Could not guard on data-dependent expression u0 + 8 > 0.  (Size-like symbols: u0)")[
        "branches"
    ]
    assert branch["verdict"] == "always"
    assert "may be a size of the example" in branch["advice"]


def test_a_condition_that_was_cut_off_is_not_decided():
    with pytest.raises(InputError, match="cut off"):
        parse(undecided("Mod(u0, 5) < 5 - u1").partition(" - u1).")[0])


def recompiled(number, *failures):
    lines = ["Recompiling function step in /srv/run.py:12", "    triggered by the following guard failure(s):"]
    lines += [f"    - {failure}" for failure in failures]
    return "".join(f"{GUARDS}[0/{number}] [__recompiles] {line}\n" for line in lines)


def recompiles(text):
    return parse_all(text)[0].recompiles


@pytest.mark.parametrize(
    ("failure", "kind", "text", "remedy"),
    [
        ("tensor 'L['ids']' size mismatch at index 1. expected 8, actual 9", "size", "axis 1 of ids is 9", "(ids, 1)"),
        ("0/0: tensor 'ids' size mismatch at index 0. expected 8, actual 1", "size", "is 1, and was 8", "0 and 1"),
        (
            "0/0: tensor 'w' size mismatch at index 0. expected 8, actual 4. Guard failed on a parameter, consider",
            *("size", "axis 0 of w is 4,", "force_parameter_static_shapes"),
        ),
        ("Ne(Mod(L['n'], 5), 0)  # a.py:1 in f", "guard", "the guard n % 5 != 0 failed", "each side"),
        ("0/0: y.size()[0] == x.size()[0]  # duck sizing added this equality", "guard", "by chance", "use_duck_shape"),
        ("0/0: L['warm'] == False", "flag", "the flag warm is no longer False", "each value"),
        ("___check_obj_id(L['self'].training, 7665376)", "flag", "the flag self.training flipped", "each value"),
        ("0/0: ___check_obj_id(act, 140), type=<class 'function'>", "object", "act is another object", "once"),
        ("0/0: self._modules['rope'].offset == 3", "value", "self.rope.offset is no longer 3", "allow_unspec_int"),
        ("0/0: len(cache) != 2", "length", "length of cache is no longer 2", "one length"),
        ("___check_global_state()", "mode", "global state changed", "autocast"),
        ("0/0: BACKEND_MATCH failure: different callables.", "backend", "another backend", "torch.compile once"),
        ("0/0: KeyError on {0}['a']", "other", "KeyError on {0}['a']", "the same in every call"),
    ],
)
def test_a_recompile_has_a_cause_and_a_remedy(failure, kind, text, remedy):
    [function] = recompiles(recompiled(1, failure))
    [cause] = function.recompiles[0].causes
    assert (function.function, function.limit, cause.kind) == ("step", None, kind)
    assert text in cause.text
    assert remedy in cause.remedy


def test_old_failures_do_not_hide_the_new_one(shapegate, tmp_path):
    flag = "0/0: warm == True  # if warm:  # lib/layer.py:5 in forward"
    stack = ["User stack trace:", '  File "/srv/run.py", line 14, in step', "    x = layer(x, warm)"]
    stack += ['  File "/lib/torch/nn/functional.py", line 3, in relu', "    if inplace:"]
    limit = ["torch._dynamo hit config.cache_size_limit (2)", "   function: 'step' (/srv/run.py:12)"]
    text = recompiled(1, flag, *stack) + recompiled(2, flag, "0/1: mode == 'fast'")
    (path := tmp_path / "run.log").write_text(text + "".join(f"{GUARDS}[0/2] {line}\n" for line in limit))
    assert shapegate("minimize", path).out.splitlines()[:3] == [
        "step (/srv/run.py:12): 2 recompiles; hit cache_size_limit (2), and is compiled no more",
        "  0/1  the flag warm is no longer True  # /srv/run.py:14 in step: x = layer(x, warm)",
        "  0/2  mode is no longer 'fast'  # /srv/run.py:12",
    ]
    [function] = json.loads(shapegate("minimize", path, "--json").out)["recompiles"]
    assert (function["limit_hit"], len(function["recompiles"][1]["causes"])) == (True, 2)
    assert "not which shapes are valid" in shapegate("contract", path).err


def test_an_axis_that_stays_static_is_named():
    changed = "0/{}: tensor 'x' size mismatch at index 2. expected {}, actual {}"
    text = recompiled(1, changed.format(0, 10, 20)) + recompiled(
        2, changed.format(1, 20, 30), changed.format(0, 10, 30)
    )
    assert recompiles(text)[0].static == ["Axis 2 of x was 10, 20 and 30, and stayed static."]
    assert recompiles(recompiled(1, changed.format(0, 10, 20)))[0].static == []


def test_the_guards_alone_show_why_a_function_recompiled():
    def flagged(id_, size, value):
        return tree(id_, size).replace("LAMBDA_GUARD: hooks ids == None", f"EQUALS_MATCH: L['warm'] == {value}")

    [function] = recompiles(flagged("0/0", 3, True) + flagged("0/1", 3, False) + flagged("0/2", None, False))
    assert [[cause.text for cause in each.causes] for each in function.recompiles] == [
        ["the flag warm is no longer True"],
        ["axis 0 of x is dynamic, and was 3"],
    ]


def test_weights_are_no_inputs():
    text = tree("0/0", None, "N > 3")
    line = next(line for line in text.splitlines(keepends=True) if "TENSOR_MATCH" in line)
    state = ["L['f'].__self__._parameters['w']", "L['args'][0]._modules['a']._buffers['b']", "L['self'].table"]
    assert list(parse(text.replace(line, line + "".join(line.replace("L['x']", s) for s in state))).inputs) == ["x"]


def test_every_choice_works_and_has_a_name():
    other = tree("1/0", 4).replace("'x'", "'y'").replace("in run", "in head")
    crash = "NotImplementedError: \nThe inequality, Eq(x, 2), cannot be solved using\nsolve_univariate_inequality.\n"
    text = tree("0/0", 3) + tree("0/1", None, "N > 8") + other + ERROR + crash + undecided("u0 > 2")
    offered = choices(parse_all(text))
    assert list(offered.values()) == [
        *("0/0: run", "0/1: run", "1/0: head", "4: constraints violated (n)", "5: PyTorch's solver crashed"),
        *("6: a data-dependent error", "0/*: run, any of the 2"),
    ]
    assert all(len(parse_all(text, options=ModelOptions(compilation=value))) == 1 for value in offered)

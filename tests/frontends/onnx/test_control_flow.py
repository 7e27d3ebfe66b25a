"""Functions, If, Loop, Scan, sequences and optionals: what their bodies require reaches the model's inputs."""

import pytest
from onnx_models import contract_of, exact_contract, guards

from shapegate.guards import LimitError
from shapegate.solver import to_python

FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'
LENGTH = "zero = Constant<value_int = 0>() shape = Shape(x) n = Gather(shape, zero)"
TRUE = "yes = Constant<value = bool {1}>()"


def output(contract, **shapes):
    verdict = contract.check(shapes)
    return verdict.outputs["y"], verdict.output_dtypes["y"]


def test_a_call_keeps_the_shape_and_the_dtype_of_a_cast():
    contract = exact_contract(f"""g (float[n] x) => (y) {{ half = local.Fold<kind = 6>(x) y = local.Outer(half) }}
        {FUNCTION} Fold <kind> (a) => (b) {{
            pairs = Constant<value_ints = [-1, 2]>() r = Reshape(a, pairs) b = Cast<to: int = @kind>(r)
        }}
        {FUNCTION} Outer (a) => (b) {{ t = Transpose(a) c = Add(t, t) b = Split<num_outputs = 1>(c) }}""")
    assert guards(contract) == ["x_size0 % 2 == 0"]
    assert contract.guards[0].origins[0].name == "half (Fold) > r (Reshape)"
    assert output(contract, x=[6]) == ([2, 3], "int32")


def test_a_function_that_calls_itself_is_refused():
    with pytest.raises(LimitError, match="recurse"):
        contract_of(f"g (float[n] x) => (y) {{ y = local.F(x) }} {FUNCTION} F (a) => (b) {{ b = local.F(a) }}")


def test_each_branch_requires_only_under_its_condition():
    contract = exact_contract(f"""g (float[n] x) => (y) {{
        {LENGTH} six = Constant<value_int = 6>() long = Greater(n, six)
        y = If(long) <
            then_branch = t () => (a) {{ s = Constant<value_ints = [3, -1]>() r = Reshape(x, s) a = Cast<to = 7>(r) }},
            else_branch = e () => (b) {{ s = Constant<value_ints = [2, -1]>() r = Reshape(x, s) b = Cast<to = 7>(r) }}
        > }}""")
    assert [n for n in range(1, 14) if contract.admits({"x": [n]})] == [2, 4, 6, 9, 12]
    assert output(contract, x=[9]) == ([3, 3], "int64")


def test_branches_of_different_rank_are_followed_apart():
    exact_contract(
        f"""g (float[n, m] x) => (y) {{
        {LENGTH} one = Constant<value_int = 1>() single = Equal(n, one) first = Constant<value_ints = [0]>()
        z = If(single) <then_branch = t () => (a) {{ a = Squeeze(x, first) }},
                        else_branch = e () => (b) {{ b = Identity(x) }}>
        three = Constant<value_int = 3>() row = Gather(z, three) y = Flatten<axis = 0>(row) }}""",
        range(1, 7),
    )


def test_a_branch_on_data_refuses_only_what_fails_either_way():
    contract = contract_of("""g (float[n] x, bool flag) => (y) {
        y = If(flag) <
            then_branch = t () => (a) { s = Constant<value_ints = [3, -1]>() a = Reshape(x, s) },
            else_branch = e () => (b) { s = Constant<value_ints = [2, -1]>() b = Reshape(x, s) }
        > }""")
    assert [n for n in range(1, 10) if contract.admits({"x": [n], "flag": []})] == [2, 3, 4, 6, 8, 9]
    assert contract.deferred
    assert output(contract, x=[6], flag=[]) == ([None, None], "float32")


def test_a_loop_carries_a_growing_value_and_its_dtype():
    contract = exact_contract(
        f"""g (float[n, 2] x, float[m, 2] gate) => (y, rows) {{
        {LENGTH} {TRUE} start = Cast<to = 11>(x)
        y, rows = Loop(n, yes, start) <body = b (int64 i, bool go, state) => (go_on, grown, row) {{
            go_on = Identity(go) first = Constant<value_ints = [0]>() row = Gather(gate, i)
            flat = Unsqueeze(row, first) wide = Cast<to = 11>(flat) grown = Concat<axis = 0>(state, wide)
        }}> }}""",
        range(1, 7),
    )
    assert len(contract.guards) == 1
    assert output(contract, x=[3, 2], gate=[5, 2]) == ([6, 2], "float64")


def test_a_while_loop_is_read_up_to_its_last_iteration():
    contract = exact_contract(
        f"""g (float[n] x, float[m] table) => (y) {{
        {LENGTH} {TRUE} none = SequenceEmpty()
        end, all = Loop("", yes, zero, none) <body = b (int64 i, bool go, k, found) => (go_on, next, more) {{
            two = Constant<value_int = 2>() next = Add(k, two) go_on = Less(next, n)
            item = Gather(table, k) more = SequenceInsert(found, item)
        }}>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all) }}""",
        range(1, 8),
    )
    assert output(contract, x=[7], table=[7]) == ([4], "float32")


def test_a_loop_that_stops_on_data_has_a_bounded_count():
    contract = contract_of(f"""g (float[n] x) => (y) {{
        {LENGTH} {TRUE}
        y = Loop(n, yes) <body = b (int64 i, bool go) => (go_on, item) {{
            item = Gather(x, i) limit = Constant<value_float = 1.0>() go_on = Less(item, limit)
        }}> }}""")
    assert (contract.basis, output(contract, x=[5])) == ("model", ([None], "float32"))
    assert [to_python(data.max) for data in contract.data_symbols.values()] == ["x_size0"]


def test_scan_requires_equal_lengths_and_a_steady_state():
    contract = exact_contract(
        """g (float[n, d] x, float[m, 1] w, float[e] h) => (last, y) {
        last, y = Scan(h, x, w) <num_scan_inputs = 2, scan_output_axes = [1], body = b (s, a, c) => (t, out) {
            p = Mul(a, c) t = Add(s, p) out = Cast<to = 6>(t)
        }> }""",
        range(1, 4),
    )
    assert output(contract, x=[3, 2], w=[3, 1], h=[2]) == ([2, 3], "int32")


def test_a_short_loop_whose_sizes_do_not_grow_evenly_is_unrolled():
    text = f"""g (float[n] x) => (y) {{
        {TRUE} three = Constant<value_int = 3>() rows = Constant<value_ints = [2, -1]>()
        y = Loop(three, yes, x) <body = b (int64 i, bool go, state) => (go_on, half) {{
            go_on = Identity(go) first = Constant<value_int = 0>()
            both = Reshape(state, rows) half = Gather(both, first)
        }}> }}"""
    assert guards(exact_contract(text, range(1, 26))) == ["x_size0 % 8 == 0"]


@pytest.mark.parametrize(
    "step",
    [
        "next = MatMul(state, w)",
        "one = Constant<value_ints = [1]>() end = Shape<end = 1>(state) row = Gather(state, zero) "
        "next = Slice(state, one, end)",
    ],
)
def test_a_carried_size_is_followed_under_what_the_body_requires(step):
    text = f"""g (float[n, k] x, float[a, b] w) => (y) {{
        {TRUE} zero = Constant<value_int = 0>() shape = Shape(w) n = Gather(shape, zero)
        y = Loop(n, yes, x) <body = b (int64 i, bool go, state) => (go_on, next) {{
            go_on = Identity(go) {step}
        }}> }}"""
    exact_contract(text, range(1, 5))


def test_a_loop_runs_until_a_size_that_grows_by_an_input_is_reached():
    text = f"""g (float[n] x) => (y) {{
        {TRUE} enough = Constant<value_int = 10>()
        y = Loop("", yes, x) <body = b (int64 i, bool go, state) => (go_on, next) {{
            next = Concat<axis = 0>(state, x) size = Size(next) go_on = Less(size, enough)
        }}> }}"""
    assert output(exact_contract(text), x=[3]) == ([12], "float32")


def test_a_branch_on_the_parity_of_an_iteration():
    text = f"""g (float[n] x, float[m] z) => (y) {{
        {LENGTH} {TRUE} two = Constant<value_int = 2>()
        y = Loop(n, yes) <body = b (int64 i, bool go) => (go_on, item) {{
            go_on = Identity(go) rest = Mod(i, two) even = Equal(rest, zero)
            item = If(even) <then_branch = t () => (u) {{ u = Gather(z, i) }},
                             else_branch = e () => (v) {{ v = Gather(x, i) }}>
        }}> }}"""
    exact_contract(text, range(1, 8))


def test_a_counter_in_a_scan_reaches_the_end_of_a_table():
    text = """g (float[n] x, float[m] table) => (y) {
        zero = Constant<value_int = 0>()
        end, y = Scan(zero, x) <num_scan_inputs = 1, body = b (k, item) => (next, out) {
            two = Constant<value_int = 2>() next = Add(k, two) weight = Gather(table, k) out = Mul(item, weight)
        }> }"""
    assert len(exact_contract(text, range(1, 8)).guards) == 1


@pytest.mark.parametrize(
    "body",
    [
        "s = SplitToSequence(x, three) y = SequenceAt(s, two)",
        "s = SplitToSequence(x, three) y = ConcatFromSequence<axis = 0, new_axis = 1>(s)",
        "s = SplitToSequence<keepdims = 0>(x) t = SequenceErase(s, two) y = ConcatFromSequence<axis = 0>(t)",
        "s = SequenceConstruct(x, x) t = SequenceInsert(s, z, two) y = ConcatFromSequence<axis = 1>(t)",
        "s = SplitToSequence(x) n = SequenceLength(s) y = Gather(z, n)",
        "s = SequenceConstruct(x, z) "
        "t = SequenceMap(s) <body = b (float[?, ?] a) => (float[?] c) { c = Gather(a, two) }> "
        "y = ConcatFromSequence<axis = 0>(t)",
        "o = Optional(x) has = OptionalHasElement(o) v = OptionalGetElement(o) y = Where(has, v, z)",
    ],
)
def test_sequences_and_optionals(body):
    numbers = "two = Constant<value_int = 2>() three = Constant<value_int = 3>()"
    exact_contract(f"g (float[n, 2] x, float[m, 2] z) => (y) {{ {numbers} {body} }}", range(1, 10))


@pytest.mark.parametrize("test", ["Less(counter, bound)", "LessOrEqual(counter, bound)", "Greater(bound, counter)"])
@pytest.mark.parametrize(("kind", "step"), [("int32", 1), ("int64", 2), ("float", 1), ("float", 0.5), ("double", 1.5)])
@pytest.mark.parametrize("share", [1.0, 0.7])
def test_a_loop_with_a_float_counter(test, kind, step, share):
    numbers = f"{kind} start = {{0}}, {kind} step = {{{step}}}, float share = {{{share}}}"
    text = f"""g (float[n] x) => (y) <{numbers}, float[9] table = {{1, 2, 3, 4, 5, 6, 7, 8, 9}}> {{
        {LENGTH} {TRUE} length = Cast<to = 1>(n) bound = Mul(length, share)
        last, y = Loop("", yes, start) <body = b (int64 i, bool go, {kind} k) => (bool again, {kind} next, float row) {{
            next = Add(k, step) counter = Cast<to = 1>(next) again = {test} at = Cast<to = 7>(k) row = Gather(table, at)
        }}> }}"""
    exact_contract(text, range(1, 18))


def test_a_float_counter_that_rounds_is_not_guessed_at():
    contract = contract_of(f"""g (float[n] x) => (y) <float start = {{0}}, float step = {{0.1}}> {{
        {LENGTH} {TRUE} bound = Cast<to = 1>(n)
        last, y = Loop("", yes, start) <body = b (int64 i, bool go, float k) => (bool again, float next, float row) {{
            next = Add(k, step) again = Less(next, bound) row = Identity(k) }}> }}""")
    assert contract.basis == "partial"


def test_a_small_file_that_expands_past_the_limit_is_refused_unread(monkeypatch):
    monkeypatch.setattr("shapegate.frontends.onnx.reader.run_graph", None)
    doubling = [f"{FUNCTION} F{n + 1} (a) => (b) {{ t = local.F{n}(a) b = local.F{n}(t) }}" for n in range(20)]
    graph = f"g (float[n] x) => (y) {{ y = local.F20(x) }} {FUNCTION} F0 (a) => (b) {{ b = Neg(a) }}"
    with pytest.raises(LimitError, match="1,000,000 nodes"):
        contract_of(" ".join([graph, *doubling]))


@pytest.mark.parametrize(
    ("domain", "op", "length"),
    [("com.microsoft", "QuickGelu", 3), ("com.microsoft", "Twice", 6), ("", "Softsign", 3), ("local", "Relu", 6)],
)
def test_a_kernel_wins_over_a_function_of_its_name(domain, op, length):
    contract = exact_contract(f"""g (float[n] x) => (y) {{ y = {domain}{"." * bool(domain)}{op}(x) }}
        <domain: "{domain}", opset_import: ["": 21]> {op} (a) => (b) {{ b = Concat<axis = 0>(a, a) }}""")
    assert contract.check({"x": [3]}).outputs == {"y": [length]}

import pytest

from shapegate.frontends import parse
from shapegate.guards import InputError, LimitError, Symbol
from shapegate.solver import evaluate, holds, to_python

XY = "(declare-const x Int)\n(declare-fun y () Int)\n"
ROUND_UP = "(define-fun ceil ((v Real)) Int (ite (= (to_int v) v) (to_int v) (+ (to_int v) 1)))\n"


def asserted(text):
    return [to_python(assertion.term) for assertion in parse(text).assertions]


@pytest.mark.parametrize(
    ("term", "python"),
    [
        ("(= (div x 4) (mod y 3))", "x // 4 == y % 3"),
        ("(< 1 x y -5)", "1 < x and x < y and y < -5"),
        ("(let ((x y) (y x)) (let ((x (+ x 1))) (< x y)))", "y + 1 < x"),
        ("(and (let ((x 1)) (< x y)) (< x y))", "1 < y and x < y"),
        ("(=> (> x 0) (> y 0) (= x y))", "not (x > 0) or not (y > 0) or x == y"),
        ("((_ divisible 8) x)", "x % 8 == 0"),
        ("(> (/ x 4.0) 1)", "x > 4"),
        ("(= (to_int (* x 1.5)) (as y Int))", "(x * 3) // 2 == y"),
        ("(= (to_int (/ x y)) 2)", "x // y == 2"),
        ("(= (to_int (^ x 0.5)) (^ y 2))", "math.isqrt(x) == y ** 2"),
        ("(= (ceil (/ x 4)) (ceil y))", "(x + 3) // 4 == y"),
        ("(= (ceil (/ x y)) 1)", "-(-x // y) == 1"),
        ("(= (ite (< x y) x y) (ite (< x 1) 1 x))", "min(x, y) == max(x, 1)"),
        ("(< |x| 1e3 ; a comment with ( and |\n)", "x < 1000"),
        ("(and)", "True"),
        ("(not (< (+ (div (- (+ x 2) 3) 1) 1) (* 1 (+ 4 (- y 1)))))", "x >= y + 3"),
    ],
)
def test_terms_come_out_simple(term, python):
    assert asserted(f"{XY}{ROUND_UP}(assert {term})") == [python]


def test_a_function_means_its_body_whatever_its_name():
    text = f"{XY}(define-fun ceil ((v Real)) Int (to_int v))\n(define-fun ceil () Int (ceil (/ x 2)))\n"
    assert asserted(text + "(assert (> ceil 0))") == ["x // 2 > 0"]


def test_a_function_may_replace_an_operator_but_not_in_earlier_bodies():
    text = f"""{XY}(define-fun f ((a Int)) Int (mod a 2))
(define-fun mod ((a Int) (b Int)) Int (+ (mod a b) 1))
(define-fun m () Int (mod y 3))
(assert (= (f x) m))"""
    assert asserted(text) == ["x % 2 == y % 3 + 1"]


def test_a_body_does_not_see_the_callers_bindings():
    assert asserted(f"{XY}(define-fun f ((a Int)) Bool (< a x)) (assert (let ((x 5)) (f y)))") == ["y < x"]


@pytest.mark.parametrize(
    ("term", "at_zero"),
    [
        ("(not (= (div x y) 100))", False),
        ("(not (< (/ x y) 0))", False),
        ("(= (* 0 (/ x y)) 0)", False),
        ("(= (/ 1 (/ x y)) 0)", False),
        ("(not (< 2 1 (mod x y)))", False),
        ("(>= (* (^ (- y 1) 0.5) (^ (- y 1) 0.5)) (- 5))", False),
        ("(or (= y 0) (= (mod x y) 0))", True),
        ("(let ((unused (div x y))) true)", True),
    ],
)
def test_an_undefined_part_makes_its_assertion_false(term, at_zero):
    assert holds(parse(f"{XY}(assert {term})").assertions[0].term, {"x": 6, "y": 0}) == at_zero


@pytest.mark.parametrize("term", ["(+ (^ x 0.5) (^ y 0.5))", "(^ x 0.25)", "(^ (^ x 0.5) 0.5)", "(^ 2 (/ x 3))", "r"])
def test_what_cannot_be_lowered_is_an_error_only_when_live(term):
    text = f"{XY}(declare-const r Real) (define-fun a () Real {term})\n(define-fun b () Bool (> a 1))\n"
    assert asserted(text + "(assert (> x 0))") == ["x > 0"]
    with pytest.raises(InputError, match=r"^line 3, column \d+: .*(exact integer form|declared Real)"):
        parse(text + "(assert b)")


def test_assertions_have_names_and_lines():
    text = f"""{XY}(set-info :source |two
lines (assert false)|) (echo "a ""quoted"" ;
(assert false)
")
(define-fun big () Bool (> x 9))
(assert big)
(assert big)
(assert
  (! (> y 1) :weight 2 :named |y is big|)) (assert (or |y is big| big))"""
    origins = [assertion.origin for assertion in parse(text).assertions]
    assert origins == [("big", 8), ("big", 9), ("y is big", 10), ("asserts[3]", 11)]


def test_symbols_have_domains_and_examples():
    trace = parse("""(set-info :example-n (- 3)) (declare-const n Int) (declare-const x_size0 Int)
        (set-info :example-x_size0 "8") (declare-const flag Bool) (set-info :example-flag true)
        (declare-const |a b| Int) (set-info :example-|a b| -1) (set-info :example-typo 1) (assert flag)""")
    assert list(trace.symbols.values()) == [
        Symbol("n", None, None, -3),
        Symbol("x_size0", 0, None, 8),
        Symbol("flag", 0, 1, 1),
        Symbol("a_b", None, None, -1, "a b"),
    ]
    assert to_python(trace.assertions[0].term) == "flag == 1"
    assert "'typo'" in trace.warnings[0]


def test_unsafe_names_are_replaced_without_collisions():
    labels = ["a.b", "a b", "a_b", "min", "min_", "lambda", "1", "", "\ufb01", "fi", "x.y_size0", "x size0", "é"]
    text = "".join(f"(declare-const |{label}| Int) (assert (= |{label}| {n}))" for n, label in enumerate(labels))
    trace = parse(text)
    assert [name if s.label is None else s.label for name, s in trace.symbols.items()] == labels
    assert [name for name, s in trace.symbols.items() if s.label is None] == ["a_b", "min_", "fi", "é"]
    assert [name for name, s in trace.symbols.items() if s.min == 0] == ["x_y_size0"]
    point = {name: n for n, name in enumerate(trace.symbols)}
    assert all(eval(to_python(assertion.term), {}, point) for assertion in trace.assertions)


def test_outputs():
    definitions = {"0_size1": "y", "0_size0": "x", "0_stride0": "y", "0_stride1": "1", "0_storage_offset": "0"}
    definitions |= {"1_storage_offset": "3", "2_count": "(* x y)", "3_size1": "7"}
    text = "".join(f"(define-const output{name} Int {term})\n" for name, term in definitions.items())
    trace = parse(f"{XY}{text}(define-const output4_scale Real (/ x 2)) (declare-const output5_size0 Int)")
    shapes = {name: [to_python(size) for size in tensor.shape] for name, tensor in trace.outputs.items()}
    assert shapes == {"output0": ["x", "y"], "output1": [], "output2_count": ["x * y"], "output3_size1": ["7"]}
    assert [to_python(stride) for stride in trace.outputs["output0"].strides] == ["y", "1"]
    assert trace.outputs["output1"].storage_offset.value == 3
    assert "output4_scale" in trace.warnings[0]


@pytest.mark.parametrize(
    ("commands", "kept", "warned"),
    [
        ("(assert (> x 1)) (push) (declare-const z Int) (assert (> z 2)) (pop) (declare-const z Bool)", ["x > 1"], 1),
        ("(push 3) (assert (> x 1)) (pop 2) (assert (> x 2)) (push 0) (pop 0) (pop) (assert (> x 3))", ["x > 3"], 1),
        ("(push) (assert (> x 1)) (push) (assert (> x 2)) (pop 1) (push 1) (pop 1)", ["x > 1"], 1),
        ("(assert (> x 1)) (check-sat) (get-model) (assert (> x 2))", ["x > 1", "x > 2"], 0),
        ("(assert (> x 1)) (exit) (assert (> x 2)) ) (", ["x > 1"], 0),
        ("(assert (> x 1)) (reset) (declare-const x Int) (assert (> x 2))", ["x > 2"], 1),
        ("(set-option :global-declarations true) (push) (declare-const z Int) (pop) (assert (> z 1))", ["z > 1"], 0),
        ("(assert (> x 1)) (reset-assertions) (assert (> x 2))", ["x > 2"], 1),
        ("(check-sat-assuming ((> x 1)))", [], 1),
    ],
)
def test_the_trace_is_what_is_asserted_at_the_end(commands, kept, warned):
    assert (asserted(XY + commands), len(parse(XY + commands).warnings)) == (kept, warned)


@pytest.mark.parametrize(
    ("command", "column", "message"),
    [
        ("(assert (> x 1)", 1, "never closed"),
        ("(assert (> x 1)))", 17, "closes nothing"),
        ("(assert (> |x 1))", 12, "never closed"),
        ("(assert (> z 1))", 12, "'z' is not declared"),
        ("(assert x)", 9, "expected a Bool, not an Int"),
        ("(assert (x > 1))", 10, "the operator comes first"),
        ("(assert (f x))", 10, "unknown function 'f'"),
        ("(assert (not true false))", 9, "takes 1 argument, not 2"),
        ("(assert (= (mod (/ x 2) 2) 0))", 12, "to_int"),
        ("(assert (forall ((z Int)) true))", 10, "no quantifiers"),
        ("(assert true false)", 1, r"expected \(assert TERM\)"),
        ("(declare-const x Int)", 16, "already defined"),
        ("(define-fun x () Int (+ y 1))", 13, "already defined"),
        ("(define-fun z () Bool (+ y 1))", 23, "expected a Bool"),
        ("(define-fun f ((a Int)) Int (f a))", 30, "unknown function"),
        ("(declare-fun f (Int) Int)", 14, "cannot have parameters"),
        ("(declare-const z (_ BitVec 8))", 18, "only the sorts"),
        ("(asert true)", 1, "'asert' is not supported"),
        ("(set-logic ALL (assert false))", 16, "misplaced"),
        ("(pop)", 1, "more levels"),
        ("(push) (declare-const z Int) (pop) (assert (> z 0))", 47, "not declared"),
        ("(set-info :example-x 1.5)", 22, "expected an Int"),
        ("(set-info :example-x 1) (set-info :example-x 2)", 35, "another example"),
    ],
)
def test_errors_say_what_and_where(command, column, message):
    with pytest.raises(InputError, match=f"^line 3, column {column}: .*{message}"):
        parse(XY + command)


def doubling(count):
    steps = (f"(define-fun f{n + 1} ((a Int)) Int (+ (f{n} (* a 2)) (f{n} (* a 3))))" for n in range(count))
    return f"(define-fun f0 ((a Int)) Int a) {' '.join(steps)} (assert (> (f{count} x) 0))"


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("(assert " + "(not " * 1_000_000, id="nesting"),
        pytest.param(f"(assert (> x {'9' * 100_000}))", id="digits"),
        pytest.param("(assert (> x 1e999999999))", id="scientific"),
        pytest.param("(assert (> (^ x 1000000) 1))", id="exponent"),
        pytest.param("(assert (> x (^ 9 (^ 9 99))))", id="tower"),
        pytest.param("(assert (let ((a 99999)) " + "(let ((a (* a a))) " * 30 + "true" + ")" * 32, id="squaring"),
        pytest.param(f"(assert (distinct {'x ' * 5000}))", id="distinct"),
        pytest.param(doubling(40), id="expansion"),
    ],
)
def test_limits(command):
    with pytest.raises(LimitError, match=r"^line 3, column \d+: .*limit"):
        parse(XY + command)


def test_depth_and_sharing_cost_neither_stack_nor_time():
    depth = 3000
    lets = "(assert " + "(let ((x (+ x x))) " * depth + "(> x 0)" + ")" * (depth + 1)
    calls = "".join(f"(define-fun f{n + 1} ((a Int)) Int (+ (f{n} a) (f{n} a)))" for n in range(depth))
    trace = parse(f"{XY}{lets} (define-fun f0 ((a Int)) Int a) {calls} (define-const output0_n Int (f{depth} x))")
    assert holds(trace.assertions[0].term, {"x": 1})
    assert evaluate(trace.outputs["output0_n"].shape[0], {"x": 1}) == 2**depth

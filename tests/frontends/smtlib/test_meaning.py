"""The SMT-LIB reader against z3's arithmetic, z3's parser and the corpus's own evaluator."""

import importlib
import operator
import random
import re
from functools import reduce
from itertools import combinations, count, pairwise

import pytest
import z3
from needs import need_shared
from random_sources import SMTLIB_HEADER, smtlib_text, smtlib_tree

from shapegate.frontends import parse, read
from shapegate.frontends.smtlib.operators import OPERATORS
from shapegate.guards import InputError
from shapegate.solver import Evaluator, evaluate
from shapegate.solver.terms.term import postorder

ORDERS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FOLDS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "div": operator.truediv}


class UndefinedError(Exception):
    pass


def true(condition):
    value = z3.simplify(condition)
    assert z3.is_true(value) or z3.is_false(value), value
    return z3.is_true(value)


def exact(tree, point):
    """z3 does the arithmetic, on algebraic numbers. This adds only what is undefined and what short-circuits."""
    if isinstance(tree, str):
        if tree in ("true", "false"):
            return z3.BoolVal(tree == "true")
        return z3.RealVal(tree) if "." in tree else z3.IntVal(point.get(tree, tree))
    op, *trees = tree
    if op == "ite":
        return exact(trees[1] if true(exact(trees[0], point)) else trees[2], point)
    truths = (true(exact(part, point)) for part in trees)
    if op in ("and", "or"):
        return z3.BoolVal(all(truths) if op == "and" else any(truths))
    if op == "=>":
        return z3.BoolVal(not all(next(truths) for _ in trees[1:]) or next(truths))
    return z3.simplify(operate(op, [exact(part, point) for part in trees]))


def operate(op, args):
    a, b = args[0], args[-1]
    if op in ("/", "div", "mod", "rem") and any(true(divisor == 0) for divisor in args[1:]):
        raise UndefinedError
    if op == "^":
        if (true(a < 0) and not true(z3.IsInt(b))) or (true(a == 0) and true(b < 0)):
            raise UndefinedError
        return z3.RealVal(1) if true(b == 0) else a**b
    if op in ORDERS:
        return z3.And([ORDERS[op](*pair) for pair in pairwise(args)])
    if op in FOLDS:
        return reduce(FOLDS[op], args) if len(args) > 1 else -a
    return {
        "distinct": lambda: z3.And([p != q for p, q in combinations(args, 2)]),
        "mod": lambda: a % b,
        "rem": lambda: z3.If(b >= 0, a % b, -(a % b)),
        "least": lambda: z3.If(a < b, a, b),
        "most": lambda: z3.If(a < b, b, a),
        "abs": lambda: z3.If(a < 0, -a, a),
        "to_real": lambda: z3.ToReal(a),
        "to_int": lambda: z3.IntVal(floor(a)),
        "up": lambda: z3.IntVal(-floor(z3.simplify(-a))),
        "is_int": lambda: a == floor(a),
        "not": lambda: z3.Not(a),
        "xor": lambda: reduce(z3.Xor, args),
    }[op]()


def floor(number):
    fraction = number.approx(40) if z3.is_algebraic_value(number) else number
    return fraction.numerator_as_long() // fraction.denominator_as_long()


def expected(tree, point):
    try:
        value = exact(tree, point)
    except UndefinedError:
        return None
    return true(value) if z3.is_bool(value) else value.as_long()


def disagreements(seed, rounds):
    rng, found, compared = random.Random(seed), [], 0
    for _ in range(rounds):
        sort = rng.choice(["Int", "Bool"])
        tree = smtlib_tree(rng, sort, 4)
        try:
            trace = parse(f"{SMTLIB_HEADER}(define-fun output0_value () {sort} {smtlib_text(tree)})")
        except InputError as error:
            assert "exact integer form" in error.message
            continue
        for _ in range(4):
            point = {"x": rng.randint(-4, 9), "y": rng.randint(-2, 3)}
            compared += 1
            if evaluate(trace.outputs["output0_value"].shape[0], point) != expected(tree, point):
                found.append((smtlib_text(tree), point))
    assert compared > 3 * rounds
    return found


def test_values_and_undefinedness_match_exact_arithmetic():
    assert disagreements(seed=1, rounds=250) == []


def test_that_comparison_catches_a_wrong_operator(monkeypatch):
    monkeypatch.setitem(OPERATORS, "mod", OPERATORS["rem"])
    assert disagreements(seed=1, rounds=120)


def test_z3s_parser_reads_the_same_wherever_the_assertion_is_defined():
    rng, compared = random.Random(2), 0
    for _ in range(200):
        bindings = f"(x {smtlib_text(smtlib_tree(rng, 'Int', 1))}) (y {smtlib_text(smtlib_tree(rng, 'Int', 1))})"
        text = f"{SMTLIB_HEADER}(assert (let ({bindings}) {smtlib_text(smtlib_tree(rng, 'Bool', 3))}))"
        if "^" in text[len(SMTLIB_HEADER) :]:  # z3 leaves 0^0 open
            continue
        ours, theirs = parse(text).assertions[0].term, z3.parse_smt2_string(text)[0]
        for _ in range(4):
            point = {"x": rng.randint(-4, 9), "y": rng.randint(-2, 3)}
            if (value := evaluate(ours, point)) is not None:
                compared += 1
                assert value == true(z3.substitute(theirs, *((z3.Int(n), z3.IntVal(v)) for n, v in point.items())))
    assert compared > 300


def outline(trace):
    """The trace's graph, without the lines."""
    roots = [assertion.term for assertion in trace.assertions]
    roots += [size for tensor in trace.outputs.values() for size in (*tensor.shape, *(tensor.strides or ()))]
    numbers, shapes = {}, {}
    for term in postorder(roots):
        shape = (term.op, term.sort, term.partial, term.value, *(numbers[arg] for arg in term.args))
        if term.op == "eq" and not term.partial and shape[-1] == shape[-2]:  # folded wherever its sides are shared
            shape = ("const", "bool", False, True)
        numbers[term] = shapes.setdefault(shape, len(shapes))
    return list(shapes), [numbers[root] for root in roots], [a.name for a in trace.assertions], trace.symbols


def outcome(text):
    try:
        return outline(parse(text))
    except InputError as error:
        return error.message


def flattened(tree, lines, names):
    """One definition for each operation, as tracers write them."""
    if isinstance(tree, str):
        return tree
    body = " ".join([tree[0], *(flattened(part, lines, names) for part in tree[1:])])
    name = f"t{next(names)}"
    for sort in ("Bool", "Int", "Real"):
        line = f"(define-fun {name} () {sort} ({body}))"
        if not isinstance(outcome(" ".join([*lines, line])), str):
            break
    lines.append(line)
    return name


def test_the_shortcut_for_flat_lines_agrees_with_the_general_reader():
    rng, valid = random.Random(3), 0
    for _ in range(60):
        lines = SMTLIB_HEADER.splitlines()
        lines.append(f"(assert {flattened(smtlib_tree(rng, 'Bool', 3), lines, count())})")
        valid += not isinstance(outcome("\n".join(lines)), str)
        for _ in range(6):
            assert outcome("\n".join(lines)) == outcome(" ".join(lines)), lines
            index = rng.randrange(len(lines))
            old, new = rng.sample(["Int", "Bool", "Real", " x", " y", " 0", " 2", " t0", " t1", " true", ""], 2)
            lines = [*lines[:index], lines[index].replace(old or " t2", new, 1), *lines[index + 1 :]]
    assert valid > 40


TRACER_LINES = """(define-fun half ((v Int)) Int (div v 2))
(declare-const x Int)
(set-info :example-x 8)
(declare-const y Int)
(define-fun a () Int (+ 1 x))
(define-fun b () Int (- a 3))
(define-fun c () Int (- y))
(define-fun d () Int (half b))
(define-fun p () Bool (< b y))
(define-fun not_p () Bool (not p))
(assert not_p)
(define-fun q () Bool (= d c))
(define-fun not_q () Bool (not q))
(assert not_q)
(define-fun r () Bool (or p q))
(assert r)
(assert q)
(define-fun output0_size0 () Int a)
(define-fun output0_stride0 () Int 1)
(define-fun output1_size0 () Int output0_size0)
(define-fun output2_size0 () Int (* a y))""".splitlines()


def test_the_shortcut_agrees_on_damaged_lines_of_a_tracer():
    rng, words = random.Random(5), ["x", "y", "a", "b", "p", "q", "not_p", "1", "output0_size0", "half", "div", "||"]
    outcomes = set()
    for _ in range(800):
        lines = TRACER_LINES.copy()
        index = rng.randrange(len(lines))
        if rng.random() < 0.25:
            extra = [*lines, "(declare-const || Int)", "(set-info :example-x 9)", "(push)", "(reset-assertions)"]
            lines.insert(index, rng.choice(extra))
        else:
            old = rng.choice([word for word in words if re.search(rf"\b{re.escape(word)}\b", lines[index])] or ["x"])
            lines[index] = re.sub(rf"\b{old}\b", rng.choice(words), lines[index], count=1)
        result = outcome("\n".join(lines))
        assert result == outcome(" ".join(lines)), lines
        outcomes.add(str(result))
    assert len(outcomes) > 80


@pytest.mark.parametrize("name", ["resnet18", "pytorch_unet", "jx_nest_base", "tf_efficientnet_b0"])
def test_corpus_traces_mean_what_the_corpus_tools_say(name, monkeypatch):
    monkeypatch.syspath_prepend(need_shared("tools"))
    tools, path = importlib.import_module("corpus_trace"), need_shared(f"corpus/{name}___0.smt2")
    theirs, trace, rng = tools.read(path), read(path), random.Random(4)
    assert {symbol.name: symbol.example for symbol in trace.symbols.values()} == theirs.example
    assert [assertion.name for assertion in trace.assertions] == theirs.asserts
    assert outline(trace) == outcome(path.read_text().replace("\n", " "))
    holds, verdicts = tools.compile_trace(theirs), set()
    for symbol in list(theirs.example)[:9]:
        for value in (0, theirs.example[symbol], rng.randint(1, 300)):
            point = theirs.example | {symbol: value}
            evaluator = Evaluator(point)
            verdicts.add(holds(point))
            assert all(evaluator.holds(assertion.term) for assertion in trace.assertions) == holds(point)
    assert verdicts == {True, False}

import pytest
import sympy

from shapegate.frontends import Reasoner, parse
from shapegate.guards import InputError
from shapegate.solver import Term, evaluate, symbol


def test_assumptions_accumulate():
    reasoner = Reasoner({"n": {"min": 1, "max": 4096}})
    answer = reasoner.entails("n >= 8")
    assert answer.verdict == "not-implied" and 1 <= answer.counterexample["n"] < 8
    reasoner.assume("n % 8 == 0")
    assert reasoner.entails("n >= 8").verdict == "implied"
    assert reasoner.bounds("n // 8") == (1, 512)


def test_only_a_declaration_allows_negative_values():
    reasoner = Reasoner({"a": {"min": None}})
    claims = ["a >= 0", "b >= 0", symbol("c") >= 0, sympy.Symbol("d") >= 0]
    assert [reasoner.entails(claim).verdict for claim in claims] == ["not-implied", "implied", "implied", "implied"]


def test_the_three_kinds_share_symbols_and_each_gets_its_own_back():
    reasoner, n, k = Reasoner(), sympy.Symbol("n"), sympy.Symbol("k", positive=True)
    reasoner.assume(n >= 4)
    assert reasoner.simplify("max(n, 2)") == "n"
    assert reasoner.simplify("n > 3") == "True"
    assert reasoner.simplify(sympy.Max(n, 2) + k) == n + k
    assert reasoner.bounds("k") == (1, None)
    term = reasoner.simplify(symbol("n") * 2 // 2)
    assert isinstance(term, Term) and evaluate(term, {"n": 5}) == 5


def test_it_can_start_from_a_trace():
    trace = parse("(declare-const x_size0 Int) (declare-const k Int) (assert (= x_size0 (* 2 k)))")
    reasoner = Reasoner({"pad": {"max": 1}}, trace=trace)
    assert reasoner.entails("(x.shape[0] + pad) // 2 == k").verdict == "implied"
    with pytest.raises(InputError, match="already declared"):
        Reasoner({"k": {}}, trace=trace)


def test_answers_use_the_callers_names():
    reasoner = Reasoner({"max": [3, 3], "max_": [5, None]})
    assert reasoner.entails("max_ > 5").counterexample == {"max": 3, "max_": 5}
    assert reasoner.simplify("min + 0") == "min"


def test_a_value_that_may_be_a_float():
    reasoner = Reasoner({"k": [0, 4], "j": [-1, 4]})
    assert reasoner.bounds("2 ** k")[0] >= 0
    assert [eval(reasoner.simplify("2 ** j"), {"j": j}) for j in (-1, 3)] == [0.5, 8]
    for expression in ("2 ** j", "k / 2"):
        with pytest.raises(InputError, match="expected an integer"):
            reasoner.bounds(expression)

import math

from shapegate.solver import const, symbol
from shapegate.solver.terms.sharing import share


def test_terms_written_alike_become_one_object():
    first, second, part = share([(symbol("n") + 1) * 2, (symbol("n") + 1) * 2, symbol("n") + 1])
    assert first is second
    assert first.args[0] is part


def test_numbers_that_python_calls_equal_stay_apart():
    assert len(set(share(map(const, [0, 0.0, -0.0, False, 0, -0.0])))) == 4
    assert len(set(share([const(math.nan), const(math.inf - math.inf)]))) == 1

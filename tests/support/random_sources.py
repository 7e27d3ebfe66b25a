"""Random text for the readers: SMT-LIB terms as nested tuples, and Python expressions."""

SMTLIB_HEADER = """(declare-const x Int)
(declare-const y Int)
(define-fun up ((v Real)) Int (ite (= (to_int v) v) (to_int v) (+ (to_int v) 1)))
(define-fun least ((a Int) (b Int)) Int (ite (< a b) a b))
(define-fun most ((a Int) (b Int)) Int (ite (<= a b) b a))
"""
_LEAVES = {
    "Int": ["x", "x", "y", "y", "0", "1", "2", "3", "-2", "4"],
    "Real": ["0.0", "0.5", "1.0", "2.0", "2.25", "-1.5", ("to_real", "x"), ("to_real", "y")],
    "Bool": ["true", "false", (">", "x", "0"), ("=", "y", "1")],
}
_COMPARISONS = ("=", "distinct", "<", "<=", ">", ">=")
_SIGNATURES = {
    "Int": [
        *[(op, "Int", "Int") for op in ("+", "-", "*", "div", "mod", "rem", "least", "most")],
        *[(op, "Int", "Int", "Int") for op in ("+", "-", "div")],
        *[("-", "Int"), ("abs", "Int"), ("ite", "Bool", "Int", "Int")],
        *[("to_int", "Real"), ("up", "Real")] * 3,
    ],
    "Real": [
        *[(op, "Real", "Real") for op in ("+", "-", "*", "/", "/")],
        *[("/", "Real", "Real", "Real"), ("-", "Real"), ("abs", "Real"), ("to_real", "Int")],
        *[("ite", "Bool", "Real", "Real"), ("^", "Real", "0.5"), ("^", "Real", "0.5"), ("^", "Real", "Exponent")],
    ],
    "Bool": [
        *[(op, sort, sort) for op in _COMPARISONS for sort in ("Int", "Real", "Real")],
        *[(op, "Int", "Int", "Int") for op in _COMPARISONS],
        *[(op, "Bool", "Bool") for op in ("and", "or", "xor", "=>", "=", "distinct")],
        *[(op, "Bool", "Bool", "Bool") for op in ("and", "or", "xor", "=>", "=", "ite")],
        *[("not", "Bool"), ("not", "Bool"), ("is_int", "Real")],
    ],
}


def smtlib_tree(rng, sort, depth):
    if sort == "Exponent":
        return rng.choice(["2.0", "3.0", "-1.0", "-2.0", "1.5", "-0.5", ("to_real", "y")])
    if sort not in _LEAVES:
        return sort
    if depth <= 0 or rng.random() < 0.1:
        return rng.choice(_LEAVES[sort])
    op, *sorts = rng.choice(_SIGNATURES[sort])
    return (op, *(smtlib_tree(rng, argument, depth - rng.choice([1, 1, 2])) for argument in sorts))


def smtlib_text(tree):
    return tree if isinstance(tree, str) else f"({' '.join(map(smtlib_text, tree))})"


_PYTHON_LEAVES = ["x", "y"] * 6 + ["0", "1", "2", "3", "(-2)", "7", "25", "0.0", "0.5", "0.1", "2.5", "True", "False"]
_PYTHON_FORMS = [
    *[f"({{}} {op} {{}})" for op in ("+", "-", "*", "/", "//", "%", "and", "or")] * 2,
    *[f"({{}} {op} {{}})" for op in ("==", "!=", "<", "<=", ">", ">=")],
    *["({} < {} <= {})", "({} in ({}, {}))", "({} not in [{}])", "({} in ())", "(int({}) in range(int({}), 9, 2))"],
    *["(-{})", "(+{})", "(not {})", "({} if {} else {})", "({} if {} else {})", "({} and {} or {})"],
    *["({} ** 2)", "({} ** -1)", "({} ** 0)", "(abs({}) ** 0.5)", "(2 ** x)", "(x ** y)", "(2 ** ({} % 5 - 2))"],
    *["min({}, {})", "max({}, {})", "max([{}, {}, {}])", "abs({})", "int({})", "float({})", "bool({})"],
    *["round({})", "round({}, 1)", "round({}, 0)", "round({} * 5, -1)", "math.prod(({}, {}))", "math.pow({}, 3)"],
    *["math.floor({})", "math.ceil({})", "math.trunc({})", "math.sqrt({})", "math.isqrt(int({}))"],
    *["(int({}) >> y)", "(int({}) << 2)", "(int({}) & 3)", "(bool({}) & bool({}))", "(bool({}) | bool({}))"],
    *["(bool({}) ^ bool({}))", "(int({}) in range(4, int({}), -3))"],
]


def python_expression(rng, depth):
    if depth <= 0 or rng.random() < 0.1:
        return rng.choice(_PYTHON_LEAVES)
    form = rng.choice(_PYTHON_FORMS)
    return form.format(*(python_expression(rng, depth - 1) for _ in range(form.count("{}"))))

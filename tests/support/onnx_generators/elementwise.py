"""Operators that work element by element, or make a tensor."""

import numpy as np
from onnx_cases import Case, Input, constant

from .common import F32, an_axis, cases, dims, ints, maybe, scalar, sizes, stretchable


@cases(
    *"""Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity
    IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Size Softplus
    Softsign Sqrt Swish Tan Tanh ThresholdedRelu RandomNormalLike RandomUniformLike""".split()  # noqa: SIM905
)
def unary(rng, op):
    return Case([Input(dims(rng))], opset=24 if op == "Swish" else 21)


@cases("Not", "BitwiseNot", "RegexFullMatch", "Bernoulli", "BitCast")
def other_unary(rng, op):
    dtype = {"Not": "bool", "BitwiseNot": "int32", "RegexFullMatch": "string"}.get(op, "float32")
    attributes = {"RegexFullMatch": {"pattern": "a"}, "BitCast": {"to": 6}}.get(op, {})
    return Case([Input(dims(rng), dtype)], attributes, opset=26 if op == "BitCast" else 21)


_OPERANDS = {"And": "bool", "Or": "bool", "Xor": "bool", "BitShift": "uint8", "StringConcat": "string"}


@cases(*_OPERANDS, "Add", "Sub", "Mul", "Div", "Pow", "Mod", "PRelu", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
@cases("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Min", "Max", "Sum", "Mean", "Where")
def broadcasting(rng, op):
    shape, dtype = dims(rng), "int32" if "Bitwise" in op else _OPERANDS.get(op, "float32")
    count = rng.randint(1, 4) if op in ("Min", "Max", "Sum", "Mean") else 2
    inputs = [Input(stretchable(rng, shape), dtype) for _ in range(count)]
    condition = [Input(stretchable(rng, shape), "bool")] * (op == "Where")
    return Case(condition + inputs, {"Mod": {"fmod": 1}, "BitShift": {"direction": "LEFT"}}.get(op, {}))


@cases("Cast", "CastLike")
def cast(rng, op):
    if op == "CastLike":
        return Case([Input(dims(rng)), Input(dims(rng), rng.choice(["int32", "float64"]))])
    return Case([Input(dims(rng))], {"to": rng.choice([1, 2, 6, 7, 9, 10, 11])})


@cases("Clip")
def clip(rng, op):
    return Case(
        [Input(dims(rng)), maybe(rng, Input(rng.choice([[], [1]]))), maybe(rng, F32(3))], opset=rng.choice([11, 13])
    )


@cases("Dropout")
def dropout(rng, op):
    return Case([Input(dims(rng)), maybe(rng, F32(0.5)), maybe(rng, np.bool_(True))], outputs=rng.randint(1, 2))


@cases("Constant")
def constants(rng, op):
    options = {
        "value": constant("c", np.ones(dims(rng), "int32")),
        "value_int": 3,
        "value_ints": [1, 2],
        "value_float": 1.5,
    }
    options |= {"value_floats": [1.5], "value_string": "a", "value_strings": ["a", "b"]}
    return Case([], dict([rng.choice(list(options.items()))]))


@cases("Shape")
def shape(rng, op):
    return Case([Input(dims(rng))], {"start": maybe(rng, rng.randint(-5, 5)), "end": maybe(rng, rng.randint(-5, 5))})


@cases("ConstantOfShape")
def constant_of_shape(rng, op):
    return Case([ints(rng, dims(rng), 2)], {"value": maybe(rng, constant("c", np.ones(1, "int32")))})


@cases("Range")
def range_(rng, op):
    if rng.random() < 0.25:
        return Case([F32(rng.uniform(-3, 3)), F32(rng.uniform(-3, 9)), F32(rng.choice([0.1, 0.7, 1, -0.5]))])
    return Case(
        [
            scalar(rng, rng.randint(-3, 6), 4),
            scalar(rng, rng.randint(-3, 9), 4),
            scalar(rng, rng.choice([-2, -1, 1, 3]), 3),
        ]
    )


@cases("EyeLike")
def eye_like(rng, op):
    return Case([Input(sizes(rng, 2))], {"dtype": maybe(rng, 7), "k": rng.randint(-2, 2)})


@cases("OneHot")
def one_hot(rng, op):
    shape = dims(rng, 1, 3)
    inputs = [Input(shape, "int64"), scalar(rng, rng.randint(1, 4), 2), Input([2])]
    return Case(inputs, {"axis": maybe(rng, an_axis(rng, len(shape) + 1))})


@cases("RandomNormal", "RandomUniform")
def random_(rng, op):
    return Case([], {"shape": dims(rng, 1), "dtype": maybe(rng, 11)})


@cases("Multinomial")
def multinomial(rng, op):
    return Case([Input(sizes(rng, 2))], {"sample_size": rng.randint(1, 3), "dtype": maybe(rng, 7)})


@cases("StringSplit")
def string_split(rng, op):
    return Case([Input(dims(rng), "string")], {"maxsplit": maybe(rng, 2)}, 2)


@cases("StringNormalizer")
def string_normalizer(rng, op):
    shape = [1] * rng.randint(0, 1) + sizes(rng, 1)
    return Case([Input(shape, "string")], {"stopwords": maybe(rng, [rng.choice("ab")]), "locale": "C"})


@cases("TfIdfVectorizer")
def tf_idf_vectorizer(rng, op):
    attributes = {"mode": "TF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0]}
    return Case([Input(dims(rng, 1, 2), "int64")], attributes | {"pool_int64s": [0, 1], "ngram_indexes": [0, 3]})

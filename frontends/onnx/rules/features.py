"""The operators that prepare features in scikit-learn's pipelines: those of ai.onnx.ml, and a few of com.microsoft."""

import itertools
from collections.abc import Iterable

import onnx

from ....solver import Term, and_, const, eq, or_
from ..index_limits import require_each
from ..node import Node
from ..registry import CLASSICAL, MICROSOFT, rule
from ..symbolic.arithmetic import ONE, Dim, Shape, is_empty, product, unflatten_index
from ..symbolic.values import DTYPE_NAMES, INTEGERS, TensorList, Value

_MAX_RUNS = 64


def integers_among(shape: Iterable[Dim], options: list[int]) -> Value:
    return Value(shape, "int64", bounds=lambda: (const(min(options)), const(max(options))))


def _columns(node: Node) -> Term:
    shape = node.shape(0)
    node.expect(len(shape) >= 1, "its input is a scalar")
    return shape[:2][-1]


@rule("Binarizer", domain=CLASSICAL)
def binarizer(node: Node) -> Value:
    node.defer("nans", unless=is_empty(node.shape(0)))
    return Value(node.shape(0), node.input(0).dtype)


@rule("Imputer", domain=CLASSICAL)
def imputer(node: Node) -> Value:
    _columns(node)
    return Value(node.shape(0), node.input(0).dtype)


@rule("Scaler", domain=CLASSICAL)
def scaler(node: Node) -> Value:
    columns, scales = _columns(node), len(node.attribute("scale", list))
    node.require(or_(scales == 1, eq(columns, scales)), "it has a scale for another number of features")
    return Value(node.shape(0), "float32")


@rule("Normalizer", domain=CLASSICAL)
def normalizer(node: Node) -> Value:
    return Value(node.shape(0, 1, 2), "float32")


@rule("CategoryMapper", domain=CLASSICAL)
def category_mapper(node: Node) -> Value:
    if node.input(0).dtype != "string":
        return Value(node.shape(0), "string")
    default = node.attribute("default_int64", int, -1)
    return integers_among(node.shape(0), [default, *node.attribute("cats_int64s", list)])


@rule("LabelEncoder", domain=CLASSICAL)
def label_encoder(node: Node) -> Value:
    shape, default = node.shape(0), node.attribute("default_int64", int, -1)
    if node.opset < 2:
        last = len(node.attribute("classes_strings", list)) - 1
        return integers_among(shape, [default, 0, last]) if node.input(0).dtype == "string" else Value(shape, "string")
    if table := node.attribute("values_tensor", onnx.TensorProto, None):
        return Value(shape, DTYPE_NAMES.get(table.data_type))
    if "values_int64s" not in node.attributes:
        return Value(shape, "string" if "values_strings" in node.attributes else "float32")
    if "default_tensor" in node.attributes:
        return Value(shape, "int64")
    return integers_among(shape, [default, *node.attribute("values_int64s", list)])


def _runs(numbers: list[int]) -> list[tuple[int, int]]:
    groups = itertools.groupby(enumerate(sorted(set(numbers))), key=lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for _, group in groups if (run := list(group))]


@rule("OneHotEncoder", domain=CLASSICAL)
def one_hot_encoder(node: Node) -> Value:
    x, numbers = node.input(0), node.attribute("cats_int64s", list, [])
    if not node.flag("zeros", True):  # a category that it does not know is an error
        if x.dtype in INTEGERS and 0 < len(runs := _runs(numbers)) <= _MAX_RUNS:
            require_each(node, x, lambda each: or_(*[and_(each >= low, each <= high) for low, high in runs]))
        else:
            node.defer("unknown_categories", unless=is_empty(x.shape))
    return Value((*x.shape, len(numbers or node.attribute("cats_strings", list))), "float32")


@rule("ArrayFeatureExtractor", domain=CLASSICAL)
def array_feature_extractor(node: Node) -> Value:
    x, indices = node.input(0), node.input(1)
    node.expect(x.rank >= 1, "its input is a scalar")
    count = product(indices.shape)
    node.require(and_(count >= 1, x.shape[-1] >= 1), "it has nothing to select")
    require_each(node, indices, lambda i: and_(i >= 0, i < x.shape[-1]))

    def formula(index: Shape) -> Term | None:
        column = indices.at(unflatten_index(index[-1], indices.shape))
        return None if column is None else x.at((*index[: x.rank - 1], column))

    return Value((*(x.shape[:-1] or [ONE]), count), x.dtype, formula)


@rule("FeatureVectorizer", domain=CLASSICAL)
def feature_vectorizer(node: Node) -> Value:
    widths, parts = node.attribute("inputdimensions", list), node.tensors()
    node.expect(len(widths) == len(parts), "it needs one width for each input")
    node.expect(all(part.rank >= 1 for part in parts), "an input is a scalar")
    samples, *others = [ONE if part.rank == 1 else part.shape[0] for part in parts]
    for other in others:
        node.require(eq(other, samples), "its inputs differ in their number of samples")
    node.require(or_(samples >= 1, not others), "it has no samples")
    return Value((samples, sum(widths)), "float32")


@rule("DictVectorizer", domain=CLASSICAL)
def dict_vectorizer(node: Node) -> Value:
    vocabulary = node.attribute("string_vocabulary", list, []) or node.attribute("int64_vocabulary", list)
    return Value((1, len(vocabulary)), node.input(0).dtype)


@rule("CastMap", domain=CLASSICAL)
def cast_map(node: Node) -> Value:
    dtype = {"TO_FLOAT": "float32", "TO_INT64": "int64", "TO_STRING": "string"}[
        node.attribute("cast_to", str, "TO_FLOAT")
    ]
    is_sparse = node.attribute("map_form", str, "DENSE") == "SPARSE"
    if is_sparse:
        node.defer("negative_keys")
    if node.input(0).dtype == "string" != dtype:
        node.defer("unreadable_numbers")
    return Value((1, node.attribute("max_map", int, 1) if is_sparse else node.shape(0, 1)[0]), dtype)


@rule("ZipMap", domain=CLASSICAL)
def zip_map(node: Node) -> TensorList:
    """A map for each sample. No operator takes a sequence of maps, so each can stand here as its values."""
    samples, scores = (ONE, *node.shape(0, 1, 2))[-2:]
    labels = node.attribute("classlabels_strings", list, []) or node.attribute("classlabels_int64s", list)
    node.require(eq(scores, len(labels)), "it needs one score for each label")
    each = Value([len(labels)], "float32")
    return TensorList("float32", samples, (each, each), listed=False)


@rule("Tokenizer", domain=MICROSOFT)
def tokenizer(node: Node) -> Value:
    shape = node.shape(0, 1, 2)
    return Value(shape if node.decide(is_empty(shape)) else (*shape, node.fresh_size()), "string")


@rule("MurmurHash3", domain=MICROSOFT)
def murmur_hash(node: Node) -> Value:
    return Value(node.shape(0), "uint32" if node.flag("positive", True) else "int32")


@rule("CDist", domain=MICROSOFT)
def distances(node: Node) -> Value:
    a, b = node.shape(0, 2), node.shape(1, 2)
    node.require(eq(a[1], b[1]), "its points differ in their number of coordinates")
    node.require(a[1] >= 1, "its points have no coordinates")
    return Value((a[0], b[0]), node.input(0).dtype)

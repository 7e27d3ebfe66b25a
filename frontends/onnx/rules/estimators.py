"""The classifiers and regressors of ai.onnx.ml. Each takes a row of features for every sample."""

import math

from ....solver import Term, eq
from ..node import Node
from ..registry import CLASSICAL, rule
from ..symbolic.arithmetic import ONE, Shape, minimum
from ..symbolic.signals import NotUnderstoodError
from ..symbolic.values import Value
from .features import integers_among

_LEAF = b"LEAF"


def _samples(node: Node) -> Shape:
    """The numbers of samples and of features. A vector is one sample."""
    return (ONE, *node.shape(0, 1, 2))[-2:]


def _length(node: Node, attribute: str) -> int:
    return len(node.attribute(attribute, list, []))


def _labels(node: Node, samples: Term, integers: str) -> Value:
    if _length(node, "classlabels_strings"):
        return Value([samples], "string")
    # With one score for each sample, a kernel may answer 0 or 1 whatever the labels are.
    return integers_among([samples], [0, 1, *node.attribute(integers, list, [])])


def _classes(node: Node, integers: str) -> int:
    return _length(node, "classlabels_strings") or _length(node, integers)


def _require_coefficients(node: Node, features: Term, scores: int) -> None:
    node.require(features * scores <= _length(node, "coefficients"), "it has more features than coefficients")


@rule("LinearClassifier", domain=CLASSICAL)
def linear_classifier(node: Node) -> list[Value]:
    (samples, features), scores = _samples(node), _length(node, "intercepts")
    _require_coefficients(node, features, scores)
    columns = 2 if scores == 1 and _classes(node, "classlabels_ints") == 2 else scores
    return [_labels(node, samples, "classlabels_ints"), Value([samples, columns], "float32")]


@rule("LinearRegressor", domain=CLASSICAL)
def linear_regressor(node: Node) -> Value:
    (samples, features), targets = _samples(node), node.attribute("targets", int, 1)
    _require_coefficients(node, features, targets)
    return Value([samples, targets], "float32")


def _require_support(node: Node, features: Term, vectors: int, scores: int) -> None:
    """Without support vectors, the machine is linear."""
    trained = _length(node, "support_vectors") // vectors if vectors else _length(node, "coefficients") // scores
    node.require(eq(features, trained), "it was trained on another number of features")


@rule("SVMClassifier", domain=CLASSICAL)
def svm_classifier(node: Node) -> list[Value]:
    (samples, features), classes = _samples(node), _classes(node, "classlabels_ints")
    vectors = sum(node.attribute("vectors_per_class", list, []))
    _require_support(node, features, vectors, classes)
    by_pairs = vectors and not _length(node, "prob_a")
    columns = max(math.comb(classes, 2), 2) if by_pairs else classes
    return [_labels(node, samples, "classlabels_ints"), Value([samples, columns], "float32")]


@rule("SVMRegressor", domain=CLASSICAL)
def svm_regressor(node: Node) -> Value:
    samples, features = _samples(node)
    _require_support(node, features, node.attribute("n_supports", int, 0), 1)
    return Value([samples, 1], "float32")


def _require_split_features(node: Node, features: Term) -> None:
    ids = node.attribute("nodes_featureids", list, [])
    if node.op != "TreeEnsemble":  # the older operators list their leaves among the nodes
        ids = [each for each, mode in zip(ids, node.attribute("nodes_modes", list), strict=True) if mode != _LEAF]
    usable = features if node.input(0).rank == 2 else minimum(features, 1)  # of a vector, the kernel sees one
    node.require(usable > max(ids, default=0), "a tree splits on a feature that its input lacks")


@rule("TreeEnsembleClassifier", domain=CLASSICAL)
def tree_classifier(node: Node) -> list[Value]:
    samples, features = _samples(node)
    if _length(node, "classlabels_strings") == 1:
        raise NotUnderstoodError("its kernel reads past the end of a single label")
    _require_split_features(node, features)
    scores = Value([samples, _classes(node, "classlabels_int64s")], "float32")
    return [_labels(node, samples, "classlabels_int64s"), scores]


@rule("TreeEnsembleRegressor", "TreeEnsemble", domain=CLASSICAL)
def tree_regressor(node: Node) -> Value:
    samples, features = _samples(node)
    _require_split_features(node, features)
    dtype = node.input(0).dtype if node.op == "TreeEnsemble" else "float32"
    return Value([samples, node.attribute("n_targets", int)], dtype)

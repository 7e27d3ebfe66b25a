"""Operators on text, whose sizes mostly depend on the text itself."""

from ..node import Node
from ..registry import rule
from ..symbolic.arithmetic import ZERO
from ..symbolic.values import Value


@rule("StringSplit")
def string_split(node: Node) -> list[Value]:
    shape, splits = node.shape(0), node.attribute("maxsplit", int, None)
    most = node.fresh_size(0, None if splits is None else splits + 1)
    return [Value((*shape, most), "string"), Value(shape, "int64", bounds=lambda: (ZERO, most))]


@rule("StringNormalizer")
def string_normalizer(node: Node) -> Value:
    *outer, words = node.shape(0, 1, 2)
    node.require_shape(0, *[1] * len(outer), words)
    node.require(words >= 1, "its input is empty")
    # If every word is a stop word, one empty string is left.
    return Value((*outer, node.fresh_size(1, words) if node.attribute("stopwords", list, []) else words), "string")


@rule("TfIdfVectorizer")
def tf_idf_vectorizer(node: Node) -> Value:
    outer = node.shape(0, 0, 1, 2)[:-1]
    for rows in outer:
        node.require(rows >= 1, "its batch is empty")
    return Value((*outer, max(node.attribute("ngram_indexes", list)) + 1), "float32")

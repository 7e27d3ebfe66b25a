"""The operators of ai.onnx.ml, and those of com.microsoft that scikit-learn's exporter uses."""

import math

import numpy as np
from onnx_cases import Case, Input, constant

from .common import F32, MS, cases, dims, ints, maybe, sizes

ML = "ai.onnx.ml"


def samples(rng, features, dtype="float32"):
    return Input([*sizes(rng, rng.choice([0, 1, 1, 1, 1])), features, *sizes(rng, rng.random() < 0.1)], dtype)


def labels(rng, count, integers):
    if rng.random() < 0.5:
        return {integers: list(range(count))}
    return {"classlabels_strings": list("abcdefgh"[:count])}


def ones(*counts):
    return [1.0] * math.prod(counts)


@cases("LinearClassifier", domain=ML)
def linear_classifier(rng, op):
    features, scores = sizes(rng, 2, 1, 4)
    attributes = {"coefficients": ones(features, scores), "intercepts": ones(scores)}
    attributes["post_transform"] = rng.choice(["NONE", "LOGISTIC", "SOFTMAX"])
    x = samples(rng, features, rng.choice(["float32", "int64"]))
    return Case([x], attributes | labels(rng, max(scores, rng.randint(1, 2)), "classlabels_ints"), 2)


@cases("LinearRegressor", domain=ML)
def linear_regressor(rng, op):
    features, targets = sizes(rng, 2, 1, 4)
    attributes = {"coefficients": ones(features, targets), "intercepts": maybe(rng, ones(targets)), "targets": targets}
    return Case([samples(rng, features)], attributes)


def kernel(rng):
    return {"kernel_type": rng.choice(["LINEAR", "RBF", "POLY"]), "kernel_params": [0.5, 0.0, 2.0]}


@cases("SVMClassifier", domain=ML)
def svm_classifier(rng, op):
    features, classes = rng.randint(1, 4), rng.randint(2, 4)
    pairs = ones(math.comb(classes, 2))
    attributes = {"coefficients": ones(classes, features), "rho": pairs}
    if rng.random() < 0.8:
        chances = maybe(rng, pairs)
        attributes |= {"vectors_per_class": [2] * classes, "support_vectors": ones(2, classes, features)}
        attributes |= {"coefficients": ones(classes - 1, 2, classes), "prob_a": chances, "prob_b": chances}
    return Case([samples(rng, features)], attributes | kernel(rng) | labels(rng, classes, "classlabels_ints"), 2)


@cases("SVMRegressor", domain=ML)
def svm_regressor(rng, op):
    features, vectors = rng.randint(1, 4), rng.randint(0, 2)
    attributes = {"n_supports": vectors, "support_vectors": ones(vectors, features), "rho": [0.5]}
    return Case([samples(rng, features)], attributes | kernel(rng) | {"coefficients": ones(vectors or features)})


@cases("TreeEnsembleClassifier", "TreeEnsembleRegressor", domain=ML)
def trees(rng, op):
    features, scores, kind = rng.randint(1, 5), rng.randint(2, 3), "class" if "Classifier" in op else "target"
    attributes = {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [rng.randrange(features), rng.choice([0, 7]), 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": ones(3),
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        f"{kind}_treeids": [0, 0],
        f"{kind}_nodeids": [1, 2],
        f"{kind}_ids": [0, rng.randrange(scores)],
        f"{kind}_weights": ones(2),
    }
    attributes |= labels(rng, scores, "classlabels_int64s") if kind == "class" else {"n_targets": scores}
    x = samples(rng, features) if kind == "class" else Input([rng.randint(1, 3), features])
    # The kernel reads an empty vector's first element.
    return Case(
        [x], attributes, 2 if kind == "class" else 1, smallest=int(len(x.shape) == 1), ml_opset=rng.choice([1, 3])
    )


@cases("TreeEnsemble", domain=ML)
def tree_ensemble(rng, op):
    features, targets, dtype = rng.randint(1, 5), rng.randint(1, 3), rng.choice(["float32", "float64"])
    attributes = {
        "tree_roots": [0],
        "n_targets": targets,
        "nodes_featureids": [rng.randrange(features)],
        "nodes_modes": constant("", np.zeros(1, "uint8")),
        "nodes_splits": constant("", np.ones(1, dtype)),
        "nodes_truenodeids": [0],
        "nodes_falsenodeids": [1],
        "nodes_trueleafs": [1],
        "nodes_falseleafs": [1],
        "leaf_targetids": [0, targets - 1],
        "leaf_weights": constant("", np.ones(2, dtype)),
    }
    return Case([Input([rng.randint(1, 3), features], dtype)], attributes, ml_opset=5)


@cases("Binarizer", "Normalizer", domain=ML)
def unary(rng, op):
    return Case([Input(dims(rng, 0, 3))], {"norm": rng.choice(["L1", "L2", "MAX"])} if op == "Normalizer" else {})


@cases("Imputer", "Scaler", domain=ML)
def by_column(rng, op):
    shape = dims(rng, 0, 3)
    each = ones(rng.choice([1, *shape[:2][-1:]]))
    return Case([Input(shape)], {"scale": each, "offset": each} if op == "Scaler" else {"imputed_value_floats": each})


@cases("CategoryMapper", domain=ML)
def category_mapper(rng, op):
    return Case([Input(dims(rng), rng.choice(["string", "int64"]))], {"cats_strings": ["a"], "cats_int64s": [3]})


@cases("LabelEncoder", domain=ML)
def label_encoder(rng, op):
    lists = {"string": ("strings", ["a", "b"]), "int64": ("int64s", [0, 4]), "float32": ("floats", [0.0, 1.0])}
    source, opset = rng.choice(list(lists)), rng.choice([1, 2, 4])
    if opset == 1:
        return Case([Input(dims(rng), rng.choice(["string", "int64"]))], {"classes_strings": ["a"]}, ml_opset=1)
    (key, keys), (value, values) = lists[source], rng.choice(list(lists.values()))
    if opset == 4 and source == "string" and rng.random() < 0.5:
        value, values = "tensor", constant("", np.array([1, 2], "int16"))
    default = constant("", np.array([0], "int16")) if value == "tensor" else None
    attributes = {f"keys_{key}": keys, f"values_{value}": values, "default_tensor": default}
    return Case([Input(dims(rng), source)], attributes, ml_opset=opset)


@cases("OneHotEncoder", domain=ML)
def one_hot_encoder(rng, op):
    if rng.random() < 0.3:
        return Case([Input(dims(rng), "string")], {"cats_strings": ["a", "b"], "zeros": rng.randint(0, 1)})
    x = rng.choice([Input(dims(rng), "int64"), ints(rng, [1, 2]), ints(rng, [4, 1])])
    return Case([x], {"cats_int64s": [0, 1, 2, 4], "zeros": rng.randint(0, 1)})


@cases("ArrayFeatureExtractor", domain=ML)
def array_feature_extractor(rng, op):
    shape = dims(rng, 1, 3)
    columns = ints(rng, sizes(rng, rng.randint(1, 3), 0, shape[-1] - 1), 2)
    return Case([Input(shape, rng.choice(["float32", "string"])), rng.choice([columns, Input(dims(rng), "int64")])])


@cases("FeatureVectorizer", domain=ML)
def feature_vectorizer(rng, op):
    rows, widths = rng.randint(1, 2), sizes(rng, rng.randint(1, 3))
    parts = [Input([width] if rows == 1 and rng.random() < 0.5 else [rows, width]) for width in widths]
    return Case(parts, {"inputdimensions": widths})


@cases("ZipMap", domain=ML)
def zip_map(rng, op):
    classes = rng.randint(1, 4)
    return Case([samples(rng, classes)], labels(rng, classes, "classlabels_int64s"))


@cases("Tokenizer", domain=MS)
def tokenizer(rng, op):
    split = rng.choice([{"tokenexp": "[a-z]+"}, {"separators": [" "]}, {"separators": [""]}])
    attributes = {"mark": rng.randint(0, 1), "mincharnum": 1, "pad_value": "#"} | split
    return Case([Input(dims(rng, 0, 3), "string")], attributes, smallest=1)  # an empty input changes the rank


@cases("MurmurHash3", domain=MS)
def murmur_hash(rng, op):
    return Case([Input(dims(rng), rng.choice(["string", "int32"]))], {"positive": rng.randint(0, 1)})


@cases("CDist", domain=MS)
def distances(rng, op):
    a, b, width = sizes(rng, 3)
    return Case([Input([a, width]), rng.choice([Input([b, width]), np.ones([b, width], F32)])], {"metric": "euclidean"})

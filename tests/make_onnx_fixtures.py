"""Writes fixtures/skl2onnx: pipelines as skl2onnx converts them, a table, and what onnxruntime gives for it.

It needs pandas, scikit-learn, skl2onnx and onnxruntime.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType, StringTensorType
from sklearn import preprocessing as pre
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

FOLDER = Path(__file__).parent / "fixtures" / "skl2onnx"
NUMBERS = ["2nd score", "Income ($)", "größe"]


def table(rows, seed, tags):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "2nd score": random.normal(0, 2, rows).round(2),
            "Income ($)": random.lognormal(3, 1, rows).round(2),
            "größe": random.lognormal(0, 0.5, rows).round(2),
            "gappy": np.where(random.random(rows) < 0.3, np.nan, random.normal(5, 2, rows).round(1)),
            "level": random.choice([1, 2, 7], rows),
            "rate": random.choice([0.1, 0.2, 1 / 3], rows),
            "city": random.choice(["Rome", "São Paulo", "Bern", "Graz"], rows, p=[0.45, 0.35, 0.1, 0.1]),
            "port": random.choice(["S", "C", ""], rows),
            "tag": random.choice(tags, rows),
        }
    )


def cases(training):
    """Each has its transformers with their columns, an estimator, its targets, and an opset."""
    score = training["2nd score"] + (training["city"] == "Rome")
    two, three = np.where(score > 0, "yes", "no"), np.digitize(score, [-1, 1]) * 2
    small = {"hidden_layer_sizes": (3,), "activation": "tanh", "max_iter": 20, "random_state": 0}
    filled_text = SimpleImputer(missing_values="", strategy="most_frequent")
    expanded = pre.PolynomialFeatures(), PCA(4), SelectKBest(k=3)
    return {
        "one_hot": (
            [
                (make_pipeline(SimpleImputer(), pre.StandardScaler()), [*NUMBERS, "gappy"]),
                (make_pipeline(filled_text, pre.OneHotEncoder(handle_unknown="ignore")), ["port", "tag"]),
                (pre.OneHotEncoder(drop="first"), ["level"]),
            ],
            MLPClassifier(**small), two, 17,
        ),
        "ordinal": (
            [
                (pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["tag", "rate"]),
                (pre.OneHotEncoder(min_frequency=0.2), ["city", "port"]),
                (pre.MinMaxScaler(clip=True), NUMBERS),
            ],
            LogisticRegression(), three, 21,
        ),
        "powers": (
            [(pre.PowerTransformer(), NUMBERS), (pre.PowerTransformer("box-cox"), NUMBERS[1:])],
            MLPRegressor(**small), np.c_[score, score**2], 12,
        ),
        "quantiles": (
            [(pre.QuantileTransformer(n_quantiles=12), [*NUMBERS, "rate"])], LogisticRegression(), two, 18,
        ),
        "products": (
            [(make_pipeline(pre.RobustScaler(), *expanded), NUMBERS)],
            MLPClassifier(**small), three, 11,
        ),
        "projected": (
            [(make_pipeline(TruncatedSVD(2), pre.StandardScaler()), NUMBERS)], Ridge(), score, 15,
        ),
        "doubles": (
            [(pre.Normalizer(), NUMBERS), (pre.Normalizer("l1"), NUMBERS), (pre.MaxAbsScaler(), ["rate"])],
            PoissonRegressor(alpha=0.01), np.exp(score / 3), 18,
        ),
    }  # fmt: skip


def tensor(column, is_double):
    if column.dtype.kind == "f":
        kind, dtype = (DoubleTensorType, "f8") if is_double else (FloatTensorType, "f4")
    else:
        kind, dtype = (Int64TensorType, "i8") if column.dtype.kind == "i" else (StringTensorType, object)
    return kind([None, 1]), column.to_numpy(dtype)[:, None]


def main():
    FOLDER.mkdir(exist_ok=True)
    training, rows, oracle = table(80, 0, ["a", "b"]), table(12, 1, ["a", "b", "new"]), {}
    rows.to_csv(FOLDER / "table.csv", index=False)
    for name, (transformers, estimator, targets, opset) in cases(training).items():
        columns = make_column_transformer(*transformers, sparse_threshold=0)
        pipeline = make_pipeline(columns, estimator).fit(training, targets)
        types, values = zip(*(tensor(rows[each], name == "doubles") for each in rows), strict=True)
        options = {id(estimator): {"zipmap": False}} if is_classifier(estimator) else None
        inputs = list(zip(rows, types, strict=True))
        content = convert_sklearn(
            pipeline, name, inputs, target_opset=opset, options=options
        ).SerializeToString()
        session = onnxruntime.InferenceSession(content)
        feed = dict(zip((each.name for each in session.get_inputs()), values, strict=True))
        oracle[name] = session.run(None, feed)[-1].astype(float).reshape(len(rows), -1).round(6).tolist()
        (FOLDER / f"{name}.onnx.gz").write_bytes(gzip.compress(content, mtime=0))
    (FOLDER / "oracle.json").write_text(json.dumps(oracle) + "\n")


if __name__ == "__main__":
    main()

"""Data frames and arrays with text and gaps, against scikit-learn."""

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import passthrough
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mlp_eval
from mlp_eval.categories import Categories
from mlp_eval.data.source import Numbers

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": np.where(RANDOM.random(300) < 0.1, np.nan, RANDOM.integers(0, 5, 300)),
        "town": pd.Series(
            RANDOM.choice(np.array(["Oslo", "Rome", "Graz", np.nan], object), 300), dtype=object
        ),
        "floor": RANDOM.integers(1, 4, 300),
        "lift": RANDOM.random(300) < 0.5,
    }
)
LABELS = RANDOM.choice(["no", "yes"], 300)


def fitted(features, numbers, texts):
    columns = ColumnTransformer([("a", SimpleImputer(), numbers), ("b", OneHotEncoder(), texts)])
    pipeline = make_pipeline(columns, MLPClassifier(4, tol=1, random_state=0)).fit(features, LABELS)
    joblib.dump(pipeline, "model.joblib")
    return mlp_eval.load_model("model.joblib", scale="none"), pipeline.predict_proba(features)


def as_polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


FORMS = {
    "as it is": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda frame: frame.astype("category"),
    "objects": lambda frame: frame.astype(object).where(frame.notna(), None),
    "numbers for truths": lambda frame: frame.astype({"lift": int, "floor": float}),
    "another index": lambda frame: frame.set_axis(range(300, 0, -1)).iloc[:, ::-1],
    "polars": as_polars,
    "polars categorical": lambda frame: as_polars(frame.astype({"town": "category"})),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_gives_what_the_pipeline_gives(form):
    model, expected = fitted(FRAME, ["age"], ["town", "floor", "lift"])
    frame, labelled = FORMS[form](FRAME), FORMS[form](FRAME.assign(label=LABELS))
    np.testing.assert_allclose(
        mlp_eval.predict(model, frame, batch_size=70).probabilities, expected, atol=1e-6
    )
    for data in labelled, (frame, LABELS), mlp_eval.load_data(labelled, label_column="label"):
        assert mlp_eval.evaluate(model, data).log_loss == pytest.approx(log_loss(LABELS, expected))


def test_an_array_of_objects_gives_what_the_pipeline_gives():
    objects = FRAME.to_numpy(object)
    model, expected = fitted(objects, [0], [1, 2, 3])
    np.save("objects.npy", objects)
    for data in objects, "objects.npy":
        np.testing.assert_allclose(mlp_eval.predict(model, data).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize("dtype", ["U", "S", "O"])
def test_arrays_of_text_are_coded(dtype):
    data = mlp_eval.load_data(np.array([["1.5", "b"], ["NA", "a"]], dtype)).open()
    request = Numbers((0,), gaps=frozenset([0]), categories=((1, Categories("ab", is_closed=True)),))
    np.testing.assert_array_equal(data.head(request), [[1.5, 1], [np.nan, 0]])


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([1, 2, None], r"row 2 \(from 0\), column b is empty.*--fill"),
        ([1, 2, np.inf], "row 2 .*column b: inf is not a finite number"),
        ([1, 2, "many"], "row 2 .*column b: 'many' is not a number.*--preprocess"),
        ([1, 2, [3]], r"row 2 .*column b: '\[3\]' is not a number"),
        (pd.date_range("2020", periods=3), "row 0 .*column b: '2020-01-01.*is not a number"),
    ],
)
def test_a_fault_names_its_row_and_column(column, cause):
    with pytest.raises(mlp_eval.FileError, match=cause):
        mlp_eval.load_data(pd.DataFrame({"a": [1, 2, 3], "b": column})).open().head(Numbers((0, 1)))


def test_a_gap_is_no_label_and_no_value():
    frame = pd.DataFrame({"a": [1.5, 2, 3], "b": [1, 2, 0.5], "label": ["0", None, "1"]})
    with pytest.raises(mlp_eval.FileError, match=r"row 1 .*column label is empty"):
        mlp_eval.evaluate(passthrough(2), frame)
    table = mlp_eval.load_data(frame).open().source
    assert (table.first_cells(2), table.tally(2)) == (["0", "1"], {0: 1, 1: 1})

"""scikit-learn's transformers, linear models and wrappers, against their own outputs."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from make_scikit_fixtures import KINDS, NUMBERS, Draw, example, table
from sklearn import decomposition, ensemble, model_selection
from sklearn import feature_selection as selection
from sklearn import linear_model as linear
from sklearn import preprocessing as pre
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.metrics import f1_score, make_scorer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVR

import mlp_eval
from mlp_eval.files import pickles
from mlp_eval.graph.executor import run, run_in_batches
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.transforms import Unfit
from mlp_eval.weights import scikit
from mlp_eval.weights.scikit.attributes import LINEAR_REGRESSORS

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn", "ignore:::scipy", "ignore:::numpy")

FRAME, AMOUNTS = table(0)
NEW, _ = table(1, is_new=True)
X, NEW_X = (frame[NUMBERS].fillna(1000).to_numpy(float) / [50, 3000, 1, 1] for frame in (FRAME, NEW))
FIXTURES = Path(__file__).parent / "fixtures" / "scikit"


def record(estimator):
    return pickles.loads(pickle.dumps(estimator))


def loaded(estimator):
    Path("model.pkl").write_bytes(pickle.dumps(estimator))
    return mlp_eval.load_model("model.pkl", scale="none")


def transformed(part, rows):
    frame = pd.DataFrame(rows)[list(part.inputs)] if part.inputs else pd.DataFrame(rows)
    columns = [
        [part.categories[at].code(str(cell)) for cell in column] if at in part.categories else column
        for at, (_, column) in enumerate(frame.items())
    ]
    return run(part.graph, np.array(columns, float).T)


def assert_transforms_alike(estimator, rows):
    part, expected = scikit.transformer(record(estimator)), estimator.transform(rows)
    expected = expected.toarray() if hasattr(expected, "toarray") else np.array(expected, float)
    np.testing.assert_allclose(transformed(part, rows), expected, rtol=1e-7, atol=1e-9)
    assert not scikit.added_attributes(record(estimator))
    return part


def assert_scores_the_table(model, text, expected):
    Path("table.csv").write_text(text)
    result = mlp_eval.predict(model, mlp_eval.load_data("table.csv"))
    found = result.probabilities if np.ndim(expected) == 2 else np.ravel(result.predicted)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("seed", range(16))
def test_a_pipeline_scores_the_raw_table(seed):
    estimator, new, expected = example(seed)
    assert_scores_the_table(loaded(estimator), new.to_csv(index=False), expected)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.joblib")), ids=lambda path: path.stem)
def test_so_do_those_of_earlier_releases(path):
    stored = json.loads(path.with_suffix(".json").read_text())
    assert_scores_the_table(mlp_eval.load_model(path, scale="none"), stored["table"], stored["outputs"])


@pytest.mark.parametrize("seed", range(40))
def test_numeric_steps_give_the_same_columns_and_names(seed):
    draw, frame = Draw(seed), pd.DataFrame(X, columns=NUMBERS).assign(flat=1.0)
    estimator = make_pipeline(draw.scaler(), draw.mixer(), draw.selector()).fit(frame, AMOUNTS)
    part = assert_transforms_alike(estimator, pd.DataFrame(NEW_X, columns=NUMBERS).assign(flat=1.0))
    assert list(part.outputs) == list(estimator.get_feature_names_out())


@pytest.mark.parametrize("seed", range(30))
def test_encoders_give_the_same_columns_and_names(seed):
    estimator = make_column_transformer((Draw(seed).encoder(), KINDS)).fit(FRAME)
    assert list(assert_transforms_alike(estimator, NEW).outputs) == list(estimator.get_feature_names_out())


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(add_indicator=True)],
        [SimpleImputer(keep_empty_features=True)],
        [SimpleImputer(strategy="constant", fill_value=7)],
        [SimpleImputer(), SimpleImputer(missing_values=1, strategy="median", add_indicator=True)],
        [SimpleImputer(missing_values=pd.NA)],
        [make_union(SimpleImputer(), MissingIndicator())],
        [pre.StandardScaler(), SimpleImputer(keep_empty_features=True)],
        [pre.MinMaxScaler(), pre.QuantileTransformer(n_quantiles=20), SimpleImputer()],
        [pre.StandardScaler(), pre.FunctionTransformer(np.log), SimpleImputer()],
        [pre.FunctionTransformer(np.nan_to_num), pre.Binarizer(threshold=2)],
        [SimpleImputer(), pre.PowerTransformer("box-cox")],
        [pre.OneHotEncoder(handle_unknown="ignore")],
    ],
)
def test_gaps_and_empty_columns(steps):
    estimator = make_pipeline(*steps).fit(FRAME[NUMBERS].assign(empty=np.nan))
    assert_transforms_alike(estimator, NEW[NUMBERS].assign(empty=3.0))


def test_text_may_stand_for_a_gap():
    frame = FRAME[["town", "floor"]].fillna("?")
    imputer = SimpleImputer(missing_values="?", strategy="most_frequent", add_indicator=True)
    assert_transforms_alike(make_pipeline(imputer, pre.OneHotEncoder()).fit(frame), frame)


def test_a_later_step_picks_by_the_names_that_an_earlier_one_gives():
    first = make_column_transformer(
        (SimpleImputer(), ["pay"]), (pre.OneHotEncoder(sparse_output=False), ["sex"]), remainder="passthrough"
    )
    second = make_column_transformer(
        (
            make_column_transformer((pre.StandardScaler(), [1, 0])),
            ["simpleimputer__pay", "onehotencoder__sex_m"],
        ),
        (pre.OrdinalEncoder(), ["remainder__owns"]),
        verbose_feature_names_out=False,
    )
    estimator = make_pipeline(first, second).set_output(transform="pandas").fit(FRAME)
    assert list(assert_transforms_alike(estimator, NEW).outputs) == list(estimator.get_feature_names_out())


@pytest.mark.parametrize("seed", range(10))
def test_selectors_break_ties_alike(seed):
    rng = np.random.default_rng(seed)
    for selector in (
        selection.SelectKBest(k=seed % 4 + 1),
        selection.SelectPercentile(percentile=20 + 8 * seed),
    ):
        selector.fit(np.tile(X, 2), AMOUNTS > 3).scores_ = rng.choice([np.nan, 1, 1, 2, 3], 8)
        assert_transforms_alike(selector, np.hstack([X, NEW_X]))


@pytest.mark.parametrize(
    "selector",
    [
        selection.RFECV(linear.LogisticRegression(), cv=2),
        selection.SequentialFeatureSelector(linear.Ridge(), n_features_to_select=1, cv=2),
        selection.SelectFromModel(linear.LogisticRegression(), norm_order=2),
        selection.SelectFromModel(ensemble.ExtraTreesClassifier(4, random_state=0), threshold="median"),
        selection.GenericUnivariateSelect(mode="fdr", param=0.05),
    ],
)
def test_other_selectors(selector):
    assert_transforms_alike(selector.fit(X, np.digitize(AMOUNTS, [3, 4])), NEW_X)


def test_a_tied_quantile_is_met_though_the_step_before_rounds_otherwise():
    estimator = make_pipeline(pre.FunctionTransformer(np.log1p), pre.QuantileTransformer(n_quantiles=20)).fit(
        X
    )
    found = transformed(scikit.transformer(record(estimator)), X * (1 + 1e-15))
    np.testing.assert_allclose(found, estimator.transform(X), atol=1e-9)


def test_a_label_encoder_stands_alone():
    assert scikit.transformer(record(pre.LabelEncoder().fit(NEW["town"]))).classes[-2:] == ("Rome", "nan")


@pytest.mark.parametrize("kind", LINEAR_REGRESSORS)
def test_linear_regressors(kind):
    estimator = getattr(linear, kind, LinearSVR)()
    estimator.set_params(**{"max_subpopulation": 9} if kind == "TheilSenRegressor" else {})
    estimator.fit(X, np.c_[AMOUNTS, -AMOUNTS] if "MultiTask" in kind else AMOUNTS)
    model = loaded(estimator)
    assert model.task == "regression"
    np.testing.assert_allclose(run(model.graph, NEW_X).ravel(), estimator.predict(NEW_X).ravel())


@pytest.mark.parametrize("seed", range(16))
def test_a_transformed_target_comes_back_in_its_units(seed):
    draw = Draw(seed)
    undone = (
        pre.PowerTransformer("box-cox") if seed == 0 else make_pipeline(pre.MaxAbsScaler(), draw.scaler())
    )
    inner = make_pipeline(pre.StandardScaler(), linear.Ridge())
    estimator = TransformedTargetRegressor(inner, transformer=undone).fit(X, np.c_[AMOUNTS, AMOUNTS**2])
    model = loaded(estimator)
    assert model.has_target_units
    np.testing.assert_allclose(run(model.graph, NEW_X), estimator.predict(NEW_X))


@pytest.mark.parametrize("positive", [None, 1, 2])
@pytest.mark.parametrize("method", ["auto", "decision_function"])
def test_a_row_at_the_threshold_is_positive(positive, method):
    if not hasattr(model_selection, "FixedThresholdClassifier"):
        pytest.skip("needs scikit-learn 1.5")
    labels = 1 + (AMOUNTS > 3.5)
    inner = make_pipeline(pre.StandardScaler(), linear.LogisticRegression()).fit(X, labels)
    margins = inner.decision_function(X) * (-1 if positive == 1 else 1)
    scores = inner.predict_proba(X)[:, int(positive != 1)] if method == "auto" else margins
    wrappers = [
        model_selection.FixedThresholdClassifier(inner, threshold=each, pos_label=positive)
        for each in ("auto", 0.3, *scores[:3])
    ]
    scorer = make_scorer(f1_score, pos_label=2) if positive == 2 else "f1" if positive else "accuracy"
    wrappers.append(model_selection.TunedThresholdClassifierCV(inner, scoring=scorer, cv=2, thresholds=9))
    for wrapper in wrappers:
        wrapper.set_params(response_method=method).fit(X, labels)
        assert (1 + mlp_eval.predict(loaded(wrapper), X).predicted).tolist() == wrapper.predict(X).tolist()


def test_plain_scalers_are_scale_steps():
    estimator = make_pipeline(pre.MinMaxScaler(), pre.StandardScaler(), MLPRegressor(max_iter=1))
    model = loaded(estimator.fit(X, AMOUNTS))
    assert [step.operation for step in model.graph.leading_steps] == ["scale", "scale"]


def test_preprocessing_is_in_float64_whatever_the_data():
    pixels = np.random.default_rng(0).integers(0, 256, (30, 9), np.uint8)
    steps = selection.VarianceThreshold(), pre.FunctionTransformer(np.square), decomposition.PCA(3)
    estimator = make_pipeline(*steps, linear.Ridge()).fit(pixels.astype(float), AMOUNTS[:30])
    found = run(loaded(estimator).graph, pixels).ravel()
    np.testing.assert_allclose(found, estimator.predict(pixels.astype(float)))


def test_a_value_that_a_step_cannot_take_has_its_row():
    graph = scikit.transformer(record(pre.FunctionTransformer(np.log, validate=True).fit(X))).graph
    with pytest.raises(Unfit, match="-2 has no finite result") as caught:
        run_in_batches(graph, np.vstack([X, -2 * np.ones(4)]), 7, 30_000)
    assert (caught.value.row, caught.value.step) == (60, "FunctionTransformer")


def with_degree(degree):
    step = pre.PolynomialFeatures(1).fit(np.ones((1, 100)))
    return step.set_params(degree=degree)


def with_sparse_quantiles():
    return make_pipeline(pre.OneHotEncoder(), pre.QuantileTransformer(n_quantiles=5)).fit(FRAME[["sex"]])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: KNNImputer().fit(X), "KNNImputer is not among"),
        (lambda: pre.FunctionTransformer(record, validate=True).fit(X), "test_scikit_steps.record"),
        (lambda: pre.FunctionTransformer(np.sort, validate=True).fit(X), "sort, which is not among"),
        (lambda: pre.FunctionTransformer(np.log, kw_args={"where": 0}, validate=True).fit(X), "kw_args"),
        (lambda: pre.OrdinalEncoder(dtype=np.int8).fit(np.arange(200)[:, None]), "int8"),
        (lambda: pre.OneHotEncoder().fit([[pd.Timestamp(0)]]), "neither text nor a number"),
        (lambda: make_column_transformer((pre.StandardScaler(), [0])), "before it was fitted"),
        (lambda: with_degree(9), "limit of 1,000,000 columns"),
        (lambda: with_degree(10**9), "degrees"),
        (with_sparse_quantiles, "sparse matrix"),
    ],
)
def test_other_transformers_are_refused_by_name(make, cause):
    with pytest.raises(mlp_eval.FileError, match=cause):
        scikit.transformer(record(make()))


def test_a_classifier_without_logits_is_refused():
    with pytest.raises(mlp_eval.FileError, match="loss is hinge"):
        loaded(linear.SGDClassifier().fit(X, AMOUNTS > 3))


def test_an_unknown_attribute_deep_in_a_pipeline_stops_the_run():
    columns = make_column_transformer((pre.StandardScaler(), [0, 1]))
    estimator = make_pipeline(columns, MLPClassifier(max_iter=1)).fit(X, AMOUNTS > 3)
    columns.transformers_[0][1].gain_ = 2.0
    with pytest.raises(mlp_eval.FileError, match="gain_"):
        loaded(estimator)


@pytest.mark.parametrize(
    ("operation", "parameters"),
    [
        ("select", {"columns": [-1]}),
        ("products", {"factors": [[0, 2]]}),
        ("normalize", {"order": 3}),
        ("clip", {"low": [1], "high": [0]}),
        ("scale", {"shift": [0], "divisor": [0]}),
        ("stretch", {"factor": [[1], [1]], "offset": [0]}),
        ("project", {"matrix": [[1], [np.nan]], "offset": [0]}),
        ("quantile", {"quantiles": [[0, 1], [1, 0]], "is_normal": 0}),
        ("recode", {"keys": [], "values": [], "other": 0, "is_strict": 0}),
    ],
)
def test_parameters_that_make_no_sense_are_refused(operation, parameters):
    with pytest.raises(ValueError, match=r"has|takes|holds|divides"):
        OPERATIONS[operation].width(2, **{key: np.array(value) for key, value in parameters.items()})

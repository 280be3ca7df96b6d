"""Saved transformers run ahead of a model, be they in its own file, in others, or only offered."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import logits, named, random_layers
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler

import mlp_eval
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.neighbours import saved_transformers
from mlp_eval.weights.read import read_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
NUMBERS, TEXTS = ["age", "fare", "temperature"], ["sex", "Credit_History"]
TABLE = pd.DataFrame(
    {
        "age": RANDOM.integers(18, 80, 60).astype(float),
        "sex": RANDOM.choice(["male", "female"], 60),
        "fare": RANDOM.gamma(2, 20, 60).round(2),
        "Credit_History": RANDOM.choice(["bad", "fair", "good"], 60),
        "temperature": RANDOM.normal(15, 5, 60).round(1),
    }
)
WITH_GAPS = TABLE.assign(age=TABLE.age.mask(TABLE.index % 7 == 0), sex=TABLE.sex.mask(TABLE.index % 9 == 0))
LABELS = np.arange(60) % 2


def label_encoded(table=TABLE):
    encoders = {name: LabelEncoder().fit(table[name]) for name in TEXTS}
    return encoders, table.assign(**{name: each.transform(table[name]) for name, each in encoders.items()})


def scaled(features):
    scaler = StandardScaler().fit(features)
    return scaler, scaler.transform(features)


# Each recipe gives a table, what its author saved in the order in which it ran, and the network's inputs.


def encoders_by_column():
    encoders, table = label_encoded()
    scaler, inputs = scaled(table)
    return TABLE, {"label_encoders": encoders, "scaler": scaler}, inputs


def encoders_in_variables():
    encoders, table = label_encoded()
    scaler, inputs = scaled(table.to_numpy())
    return TABLE, {"le_sex": encoders["sex"], "le_credit": encoders["Credit_History"], "sc": scaler}, inputs


def dummies_and_their_list():
    table = pd.get_dummies(TABLE, drop_first=True)
    scaler, inputs = scaled(table.to_numpy(float))
    return TABLE, {"model_columns": table.columns, "scaler": scaler}, inputs


def a_scaler_of_listed_columns():
    table = pd.get_dummies(TABLE)
    scaler, table[NUMBERS] = scaled(table[NUMBERS].to_numpy())
    return TABLE, {"columns": list(table), "numeric_features": NUMBERS, "scaler": scaler}, table


def scalers_by_column():
    encoders, table = label_encoded()
    scalers = {name: MinMaxScaler().fit(table[[name]].to_numpy()) for name in NUMBERS}
    table[NUMBERS] = MinMaxScaler().fit_transform(table[NUMBERS])
    return TABLE, {"encoders": encoders, "scalers": scalers}, table


def mappings():
    codes = {"sex": {"male": 0, "female": 1}, "Credit_History": {"good": 2, "fair": 1, "bad": 0}}
    scaler, inputs = scaled(TABLE.assign(**{name: TABLE[name].map(codes[name]) for name in codes}))
    return TABLE, {"mappings": codes, "scaler": scaler}, inputs


def one_hot_columns_at_the_end():
    encoder = OneHotEncoder(sparse_output=False).set_output(transform="pandas").fit(TABLE[TEXTS])
    table = TABLE[NUMBERS].join(encoder.transform(TABLE[TEXTS]))
    scaler, inputs = scaled(table.to_numpy())
    return TABLE, {"encoder": encoder, "scaler": scaler, "feature_names": list(table)}, inputs


def imputers_then_encoders():
    table = WITH_GAPS.copy()
    of_numbers, of_texts = SimpleImputer(strategy="median"), SimpleImputer(strategy="most_frequent")
    table[NUMBERS], table[TEXTS] = (
        of_numbers.fit_transform(table[NUMBERS]),
        of_texts.fit_transform(table[TEXTS]),
    )
    encoders, table = label_encoded(table)
    scaler, inputs = scaled(table)
    saved = {"num_imputer": of_numbers, "cat_imputer": of_texts, "encoders": encoders, "scaler": scaler}
    return WITH_GAPS, saved, inputs


def an_ordinal_encoder_in_place():
    table, encoder = TABLE.copy(), OrdinalEncoder()
    table[TEXTS] = encoder.fit_transform(table[TEXTS])
    scaler, inputs = scaled(table)
    return TABLE, {"encoder": encoder, "scaler": scaler}, inputs


def steps_on_arrays():
    steps = {
        "imputer": SimpleImputer(),
        "scaler": MinMaxScaler(),
        "selector": SelectKBest(k=2),
        "pca": PCA(1),
    }
    table = WITH_GAPS[NUMBERS]
    return table, steps, make_pipeline(*steps.values()).fit_transform(table.to_numpy(), LABELS)


def a_named_scaler_and_all_components():
    scaler, values = scaled(TABLE[NUMBERS])
    pca = PCA().fit(values)
    return TABLE, {"scaler": scaler, "pca": pca}, pca.transform(values)


def a_column_transformer():
    both = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(sparse_output=False), TEXTS))
    return TABLE, {"preprocessor": both, "features": list(TABLE)}, both.fit_transform(TABLE)


RECIPES = [
    encoders_by_column,
    encoders_in_variables,
    dummies_and_their_list,
    a_scaler_of_listed_columns,
    scalers_by_column,
    mappings,
    one_hot_columns_at_the_end,
    imputers_then_encoders,
    an_ordinal_encoder_in_place,
    steps_on_arrays,
    a_named_scaler_and_all_components,
    a_column_transformer,
]


def dump(**files):
    for stem, content in files.items():
        joblib.dump(content, f"{stem}.pkl")
    return [f"{stem}.pkl" for stem in files]


def loaded(*files, width=3, outputs=2, **entries):
    dump(net={**named(random_layers(width, 7, outputs)), **entries})
    return mlp_eval.load_model("net.pkl", activation="tanh", preprocess=files)


def predicted(model, table):
    table.to_csv("table.csv", index=False)
    return mlp_eval.predict(model, "table.csv")


def neighbours(width=3, outputs=2, stem="net", **files):
    dump(**{stem: named(random_layers(width, 7, outputs))}, **files)
    return saved_transformers(read_model(f"{stem}.pkl", Choices()))


@pytest.mark.parametrize("way", ["bundle", "one file", "a file each", "offered"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_raw_table_gives_what_the_author_computed(recipe, way):
    table, saved, inputs = recipe()
    inputs, backwards = np.asarray(inputs, float), dict(reversed(saved.items()))
    width = inputs.shape[1]
    if way == "bundle":
        model = loaded(width=width, **backwards)
    elif way == "one file":
        model = loaded(*dump(preprocessing=backwards), width=width)
    else:
        files = dump(**saved)
        model = loaded(*(neighbours(width).features if way == "offered" else files), width=width)
    expected = softmax(logits(random_layers(width, 7, 2), inputs), axis=1)
    np.testing.assert_allclose(predicted(model, table).probabilities, expected, atol=1e-5)


SCALER, SCALED = scaled(TABLE[NUMBERS].to_numpy())


def test_a_mapping_may_have_any_codes_and_be_json():
    codes = {"sex": {"male": -1, "female": 1}, "Credit_History": {"bad": 1, "fair": 2, "good": 5}}
    Path("mappings.json").write_text(json.dumps({**codes, "dropped": {"a": 3}}))
    Path("columns.json").write_text(json.dumps(TEXTS))
    inputs = np.column_stack([TABLE[name].map(codes[name]) for name in TEXTS])
    dump(net=named(layers := random_layers(2, 7, 2)))
    files = ["mappings.json", "columns.json"]
    model = mlp_eval.load_model("net.pkl", activation="tanh", scale="none", preprocess=files)
    expected = softmax(logits(layers, inputs), axis=1)
    np.testing.assert_allclose(predicted(model, TABLE).probabilities, expected, atol=1e-5)


def test_encoders_may_be_saved_as_their_classes():
    _, saved, _ = encoders_by_column()
    classes = {name: each.classes_ for name, each in saved["label_encoders"].items()}
    found = predicted(loaded(*dump(encoders=classes, scaler=saved["scaler"]), width=5), TABLE)
    np.testing.assert_array_equal(
        found.probabilities, predicted(loaded(width=5, **saved), TABLE).probabilities
    )


def test_like_encoders_of_two_columns_are_both_offered():
    encoder = LabelEncoder().fit(["no", "yes"])
    assert len(neighbours(married_encoder=encoder, smoker_encoder=encoder).features) == 2


def test_the_labels_encoder_may_be_among_the_others():
    _, saved, _ = encoders_by_column()
    saved["label_encoders"]["left"] = LabelEncoder().fit(["no", "yes"])
    assert predicted(loaded(width=5, **saved), TABLE).class_names == ["no", "yes"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (MLPClassifier((2,), max_iter=1).set_params(solver="lbfgs"), "whole model"),
        (named(random_layers(3, 2, 2)), "whole model"),
        (TABLE, "a table"),
        (SCALED, "only values"),
        ({"mean": [1.5, 2, 3], "std": [1, 2, 3.5]}, "holds mean"),
        ({"min": {"age": 0}, "max": {"age": 90}}, "only min, max"),
        ({"scaler": SCALER, "extra": Path("x")}, "extra"),
        (StandardScaler(), "fitted"),
        (["a", "b", "c", "d"], "neither the model's 3 inputs"),
        (StandardScaler().fit(SCALED[:, :2]), "gives 2 columns"),
    ],
)
def test_what_is_no_transformer_of_this_model_is_refused_by_name(content, cause):
    with pytest.raises(mlp_eval.FileError, match=rf"saved\.pkl.*{cause}"):
        loaded(*dump(saved=content))


def test_no_scaler_runs_twice():
    first, refitted = dump(first=SCALER, refitted=StandardScaler().fit(TABLE[NUMBERS].to_numpy()[1:]))
    for files, entries in ([first, first], {}), ([first, refitted], {}), ([first], {"scaler": SCALER}):
        with pytest.raises(mlp_eval.FileError, match="would run twice"):
            loaded(*files, **entries)


def test_a_copy_of_a_step_in_the_same_file_is_idle():
    _, saved, _ = a_column_transformer()
    inner = dict(zip(["scaler", "encoder"], saved["preprocessor"].named_transformers_.values(), strict=True))
    found, expected = (predicted(loaded(width=8, **saved, **more), TABLE) for more in (inner, {}))
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"pca": PCA().fit(SCALED), "scaler": SCALER}, "scaler then pca, or pca then scaler"),
        ({"pca": PCA(2).fit(SCALED), "scaler": SCALER}, "pca, scaler lead to the model's inputs in no order"),
        (
            {
                "scaler": StandardScaler().fit(WITH_GAPS[NUMBERS].to_numpy()),
                "imputer": SimpleImputer().fit(SCALED),
            },
            "imputer then scaler, or scaler then imputer",
        ),
        ({"scaler": scaled(TABLE[NUMBERS])[0], "features": NUMBERS[::-1]}, "another order"),
    ],
)
def test_an_order_that_is_not_recorded_stops_the_run(entries, cause):
    with pytest.raises(mlp_eval.MlpEvalError, match=cause):
        loaded(**entries)


def test_what_only_fills_gaps_is_idle():
    fills = {"medians": TABLE[NUMBERS].median(), "fill_values": SCALER.mean_}
    model = loaded(scaler=SCALER, imputer=SimpleImputer().fit(SCALED[:, :2]), **fills)
    assert model.questions == ()
    with pytest.raises(mlp_eval.FileError, match="age"):
        predicted(model, WITH_GAPS[NUMBERS])


OF_PRICES = MinMaxScaler().fit([[100], [900]])


@pytest.mark.parametrize(
    "entries",
    [
        {"scaler_X": SCALER, "scaler_y": OF_PRICES},
        {"scalers": {"x": SCALER, "target": OF_PRICES}},
        {"scalers": [SCALER, OF_PRICES]},
    ],
)
def test_a_targets_scaler_is_undone(entries):
    expected = OF_PRICES.inverse_transform(logits(random_layers(3, 7, 1), SCALED))
    for model in loaded(outputs=1, **entries), loaded(*dump(both=entries), outputs=1):
        found = predicted(model, TABLE[NUMBERS]).predicted
        np.testing.assert_allclose(np.ravel(found), expected.ravel(), rtol=1e-4)


@pytest.mark.parametrize(
    ("entries", "names"),
    [
        ({"y_mean": 4.5, "y_std": 2.0}, "y_mean, y_std"),
        ({"log_target": True, "y_scaler": OF_PRICES}, "log_target"),
        ({"config": {"target_transform": "np.log1p"}}, "config.target_transform"),
        ({"target": "log_price"}, "target"),
    ],
)
def test_a_sign_of_a_scaled_target_is_asked_about(entries, names):
    dump(net={**named(random_layers(3, 7, 1)), "scaler": SCALER, "task": "regression", **entries})
    model = read_model("net.pkl", Choices())
    assert (model.task, model.question("scale")) == ("regression", None)
    assert f"keeps {names} beside" in model.question("preprocess-target").hint


def test_only_what_may_belong_to_the_model_is_offered():
    Path("scaler_mean.npy").write_bytes(b"")
    Path("encoder.pkl").write_bytes(b"\x80\x04damaged")
    found = neighbours(
        outputs=1,
        stem="net_b",
        scaler_a=StandardScaler().fit(SCALED),
        scaler_b=SCALER,
        wide_scaler=StandardScaler().fit(np.eye(6)),
        pca=PCA(2).fit(SCALED),
        y_scaler=OF_PRICES,
        other_model=make_pipeline(StandardScaler(), MLPClassifier((2,), max_iter=1)).fit(SCALED, LABELS),
    )
    assert found[:3] == (["scaler_b.pkl"], ["y_scaler.pkl"], ["scaler_a.pkl", "scaler_mean.npy"])


def test_no_scaler_is_offered_where_two_are_as_likely():
    found = neighbours(scaler_a=StandardScaler().fit(SCALED), scaler_b=SCALER)
    assert (found.features, found.scalers) == ([], ["scaler_a.pkl", "scaler_b.pkl"])


def test_a_huge_neighbour_is_named_but_not_read():
    joblib.dump([SCALER, np.zeros(2_000_000)], "scaler.pkl", compress=1)
    assert neighbours().unreadable == ["scaler.pkl"]


def test_a_one_hot_encoder_that_makes_no_feature_is_the_labels():
    files = dump(encoder=OneHotEncoder().fit([["no"], ["yes"]]), scaler=scaled(TABLE[NUMBERS])[0])
    assert loaded(*files).class_names == ("no", "yes")


def test_columns_that_may_have_been_joined_in_any_order_are_asked_for():
    with pytest.raises(mlp_eval.MissingFacts, match="--feature-names"):
        loaded(width=5, scaler=SCALER, encoders=label_encoded()[0], num_cols=NUMBERS, cat_cols=TEXTS)

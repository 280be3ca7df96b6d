"""What lies beside a model in one file is used, is idle, or stops the run by name."""

import argparse
import datetime
import io
import json
import pickle
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, logits, named, probabilities, random_layers, write_json
from safetensors.numpy import save_file
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.isotonic import IsotonicRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    LabelBinarizer,
    LabelEncoder,
    MultiLabelBinarizer,
    OneHotEncoder,
    StandardScaler,
)

import mlp_eval

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FEATURES = np.random.default_rng(0).normal(size=(40, 4))
LABELS = (FEATURES[:, 0] > 0).astype(int)
COLUMNS = ["age", "income", "visits", "temperature"]
LAYERS = random_layers(4, 5, 6, 2)
SCALER = StandardScaler().fit(FEATURES * 3 + 1)
FOREST = RandomForestClassifier(2, random_state=0).fit(FEATURES, LABELS)


def state_dict(layers=LAYERS, places=(0, 2, 4), prefix="", modules=5):
    state = OrderedDict()
    for place, (weights, bias) in zip(places, layers, strict=True):
        state[f"{prefix}{place}.weight"], state[f"{prefix}{place}.bias"] = weights.T, bias
    state._metadata = {f"{prefix}{place}": {"version": 1} for place in range(modules)}
    return state


def classifier(features=FEATURES, labels=LABELS):
    return MLPClassifier((5,), activation="tanh", max_iter=5, random_state=0).fit(features, labels)


def loaded(tree, activation="tanh", **options):
    joblib.dump(tree, "net.pkl")
    return mlp_eval.load_model("net.pkl", activation=activation, **options)


def assert_computes(model, expected=None):
    expected = probabilities(LAYERS, FEATURES) if expected is None else expected
    np.testing.assert_allclose(mlp_eval.predict(model, FEATURES).probabilities, expected, atol=1e-6)


@pytest.fixture(params=["estimator", "checkpoint", "flat", "object", "part"])
def beside(request):
    """Loads a model that was saved with the given entries, in each of the usual ways."""
    return {
        "estimator": lambda **entries: loaded({"model": classifier(), **entries}),
        "checkpoint": lambda **entries: loaded({"state_dict": state_dict(), **entries}),
        "flat": lambda **entries: loaded({**named(LAYERS), **entries}),
        "object": lambda **entries: loaded(SimpleNamespace(params=named(LAYERS), **entries)),
        "part": lambda **entries: loaded({"mlp": classifier(), "rf": FOREST, **entries}, part="mlp"),
    }[request.param]


IDLE = {
    "epoch": 3,
    "max_epochs": 10,
    "mean_accuracy": 0.9,
    "train_losses": [0.4, 0.3, 0.2, 0.1],
    "confusion_matrix": np.eye(2),
    "metrics": {"threshold": 0.4, "f1": 0.8},
    "f1_at_threshold": 0.7,
    "variance_threshold": 0.01,
    "feature_importances": dict.fromkeys(COLUMNS, 0.25),
    "history": pd.DataFrame({"day": pd.to_datetime(["2020-01-01"]), "loss": [0.1]}),
    "saved": datetime.date(2020, 1, 1),
    "notes": "second try",
    "scaler": {"scale": 65536.0, "_growth_tracker": 3},
    "adamw": {"state": {0: {"exp_avg": LAYERS[0][0]}}, "param_groups": [{"lr": 0.1}]},
    "args": argparse.Namespace(
        lr=0.1, bias=1, hidden=[5, 6], normalize=False, temperature=1.0, threshold=None
    ),
    "X_test_scaled": FEATURES,
    "defaults": {"temperature": 21.5},
    "y_test": LABELS,
    "categorical_columns": [],
    "class_weights": np.array([0.3, 0.7]),
    "multilabel": False,
    "task": "classification",
}


def test_an_ordinary_checkpoint_loads_as_the_bare_model_does(beside):
    bare, model = beside(), beside(**IDLE)
    assert (model.facts, model.questions, model.threshold) == (bare.facts, (), None)
    assert_computes(model, mlp_eval.predict(bare, FEATURES).probabilities)


@pytest.mark.parametrize(
    ("entries", "origin"),
    [
        ({"threshold": 0.3}, "threshold"),
        ({"opt_threshold": np.array([0.3], "f4")}, "opt_threshold"),
        ({"bestF1Thresh": 0.3, "config": {"cutoff": 0.3}}, "bestF1Thresh"),
        ({"hyper_parameters": {"decision_threshold": 0.3}}, "hyper_parameters.decision_threshold"),
    ],
)
def test_a_threshold_is_used(beside, entries, origin):
    model = beside(**entries)
    assert (model.threshold, model.facts["threshold"]) == (0.3, ("0.3", f"file: {origin}"))


@pytest.mark.parametrize(
    "entries",
    [
        {"feature_names": COLUMNS, "numeric_features": COLUMNS[::-1], "categorical_cols": ["age"]},
        {"columns": pd.Index(COLUMNS)},
        {"columns": pd.Index(COLUMNS, dtype=object)},
        {"meta": {"input_cols": np.array(COLUMNS)}},
        {"feature_to_idx": {name: at for at, name in reversed(list(enumerate(COLUMNS)))}},
        {"symptoms": COLUMNS},
    ],
)
def test_a_list_of_features_is_used(beside, entries):
    assert beside(**entries).feature_names == tuple(COLUMNS)


@pytest.mark.parametrize(
    "entries",
    [
        {"label_encoder": LabelEncoder().fit(["yes", "no"])},
        {"y_encoder": OneHotEncoder().fit([["yes"], ["no"]])},
        {"class_names": ["no", "yes"], "classes": [0, 1]},
        {"class_to_idx": {"yes": 1, "no": 0}, "config": {"id2label": {"0": "no", "1": "yes"}}},
    ],
)
def test_the_classes_are_named(beside, entries):
    assert beside(**entries).class_names == ("no", "yes")


def test_an_encoder_of_numbers_gives_the_labels_that_the_data_have(beside):
    assert beside(le=LabelEncoder().fit([3, 7])).classes == ("3", "7")


def test_an_encoder_that_is_named_after_no_feature_is_the_labels(beside):
    assert beside(features=COLUMNS, le_species=LabelEncoder().fit(["a", "b"])).class_names == ("a", "b")


@pytest.mark.parametrize(
    ("entries", "columns"),
    [
        ({"le_gender": LabelEncoder().fit(["f", "m"])}, [None]),
        ({"features": COLUMNS, "le_age": LabelEncoder().fit(["old", "young"])}, ["age"]),
        ({"label_encoders": [LabelEncoder().fit(["f", "m"]), LabelEncoder().fit(["a", "b"])]}, [None, None]),
        ({"encoders": {"city": LabelEncoder().fit(["a", "b"])}}, ["city"]),
        ({"encoder": LabelEncoder().fit(["a", "b", "c"])}, [None]),
    ],
)
def test_an_encoder_that_may_be_a_features_is_left_for_the_table_to_place(beside, entries, columns):
    model = beside(**entries)
    assert ([each.column for each in model.lone_encoders], model.class_names) == (columns, None)


@pytest.mark.parametrize(
    "entries", [{"y_scaler": StandardScaler().fit(FEATURES[:, :1])}, {"task": "regression"}]
)
def test_a_classifier_has_no_amounts(entries):
    with pytest.raises(mlp_eval.FileError, match=next(iter(entries))):
        loaded({"model": classifier(), **entries})


def test_an_estimator_knows_its_own_labels_best():
    model = loaded({"model": classifier(labels=np.array(["no", "yes"])[LABELS]), "labels": ["yes", "no"]})
    assert (model.classes, model.class_names) == (("no", "yes"), None)


def test_a_tuple_is_read_by_what_its_members_are():
    model = loaded((state_dict(), SCALER, COLUMNS, ["no", "yes"]))
    assert (model.feature_names, model.class_names) == (tuple(COLUMNS), ("no", "yes"))
    assert_computes(model, probabilities(LAYERS, SCALER.transform(FEATURES)))


@pytest.mark.parametrize(
    "entries",
    [
        {"multilabel": True},
        {"config": {"problem_type": "multi_label_classification"}},
        {"mlb": MultiLabelBinarizer().fit([["a"], ["b"]])},
    ],
)
def test_a_multi_label_mark_is_used(entries):
    assert loaded({"model": state_dict(), **entries}).task == "multi-label"


@pytest.mark.parametrize(
    "entries",
    [{"scaler": SCALER, "normalize": True}, {"preprocessing": {"steps": make_pipeline(SCALER)}}],
)
def test_a_scaler_is_applied(beside, entries):
    assert_computes(beside(**entries), mlp_eval.predict(beside(), SCALER.transform(FEATURES)).probabilities)


@pytest.mark.parametrize(
    ("entries", "name"),
    [
        ({"mean": 0.13, "std": 0.31}, "mean, std"),
        ({"X_mean": pd.Series(np.ones(4))}, "X_mean"),
        ({"norm": {"mu": [1, 2, 3, 4]}}, "norm.mu"),
        ({"config": {"normalize": True}}, "config.normalize"),
        ({"scaler": SimpleNamespace()}, "scaler"),
        ({"scaler": StandardScaler().fit(FEATURES[:, :1])}, "scaler"),
        ({"first": SCALER, "second": StandardScaler().fit(FEATURES)}, "first, second"),
    ],
)
def test_a_sign_of_scaling_is_asked_about(beside, entries, name):
    assert f"keeps {name} beside" in beside(**entries).question("scale").hint


def test_an_unknown_array_with_a_number_for_each_input_is_asked_about():
    assert "media" in loaded({"model": classifier(), "media": FEATURES.mean(axis=0)}).question("scale").hint


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"hidden_thresholds": -np.arange(5.0)}, "hidden_thresholds"),
        ({"temperature": 1.7}, "temperature"),
        ({"step": IsotonicRegression().fit([0, 1], [0, 1])}, "step may change the probabilities"),
        ({"scaler": SCALER, "pca": PCA().fit(FEATURES)}, "scaler then pca, or pca then scaler"),
        ({"gender": LabelBinarizer().fit(["f", "m"])}, "gender"),
        ({"y_encoder": LabelEncoder().fit(["a", "b", "c"])}, "cannot be the model's 2 classes"),
        ({"features": COLUMNS[:3]}, "lists 3 features, but the model takes 4"),
        ({"features": COLUMNS, "columns": COLUMNS[::-1]}, "columns has the features in another order"),
        ({"selected_features": [3, 0, 1, 2]}, "selected_features picks"),
        ({"classes": ["a", "b"], "labels": ["b", "a"]}, "labels has the classes in another order"),
    ],
)
def test_what_cannot_be_used_stops_the_run(beside, entries, cause):
    with pytest.raises(mlp_eval.FileError, match=cause):
        beside(**entries)


@pytest.mark.parametrize(
    "entries",
    [{"threshold": 0.3, "best_threshold": 0.4}, {"thresholds": [0.3, 0.4]}, {"rain_threshold": 0.3}],
)
def test_an_unclear_threshold_is_asked_for(beside, entries):
    model = beside(**entries)
    with pytest.raises(mlp_eval.MissingFacts, match=f"0.3 in {next(iter(entries))}"):
        mlp_eval.predict(model, FEATURES)
    with pytest.raises(mlp_eval.MissingFacts, match="--threshold"):
        mlp_eval.save_model(model, "net.json")
    found = mlp_eval.predict(model, FEATURES, threshold=0.45)
    assert found.predicted.tolist() == (found.probabilities[:, 1] > 0.45).tolist()


def test_a_stated_threshold_is_stored(cli):
    joblib.dump({"model": classifier(), "thresholds": [0.3, 0.4]}, "net.pkl")
    assert cli("convert-weights net.pkl --threshold 0.4").code == 0
    assert mlp_eval.load_model("net.json").threshold == 0.4


def test_a_threshold_beside_more_than_two_classes_needs_a_word():
    estimator = classifier(labels=np.arange(40) % 3)
    model = loaded({"model": estimator, "threshold": 0.7})
    with pytest.raises(mlp_eval.UsageError, match="--no-multilabel"):
        mlp_eval.predict(model, FEATURES)
    found = mlp_eval.predict(model, FEATURES, multilabel=False)
    assert found.predicted.tolist() == estimator.predict(FEATURES).tolist()


def test_a_scaler_and_a_model_find_their_columns_by_name():
    table = pd.DataFrame(FEATURES, columns=COLUMNS)
    scaler, estimator = (
        StandardScaler().set_output(transform="pandas").fit(table[COLUMNS[::-1]]),
        classifier(table),
    )
    expected = estimator.predict_proba(scaler.transform(table[COLUMNS[::-1]])[COLUMNS])
    np.testing.assert_allclose(
        mlp_eval.predict(loaded([scaler, estimator]), table).probabilities, expected, atol=1e-6
    )


@pytest.mark.parametrize(
    ("arrange", "part"),
    [
        (lambda ours, theirs: {"rf": theirs, "mlp": ours}, "mlp"),
        (lambda ours, theirs: {"rf": theirs, "mlp": ours}, "mlp.model"),
        (lambda ours, theirs: [theirs, ours], "1"),
        (
            lambda ours, theirs: {f"{key}s": {"rf": theirs[key], "mlp": ours[key]} for key in ours},
            "models.mlp",
        ),
        (lambda ours, theirs: {f"rf_{key}": theirs[key] for key in theirs} | ours, "model"),
    ],
)
def test_a_part_keeps_its_own_entries_and_no_other_models(arrange, part):
    shared = {"scaler": SCALER, "feature": COLUMNS}
    ours = {"model": classifier(), "threshold": 0.3, **shared}
    model = loaded(arrange(ours, {"model": FOREST, "threshold": 0.6, **shared}), part=part)
    assert (model.threshold, model.feature_names) == (0.3, tuple(COLUMNS))
    assert_computes(model, ours["model"].predict_proba(SCALER.transform(FEATURES)))


def test_a_pipelines_own_step_is_not_applied_twice():
    pipeline = make_pipeline(SCALER, classifier())
    assert_computes(loaded({"model": pipeline, "scaler": SCALER}), pipeline.predict_proba(FEATURES))


def test_a_part_may_not_cut_a_pipeline():
    pipeline = make_pipeline(SCALER, classifier())
    with pytest.raises(mlp_eval.UsageError, match="only the last step of whole"):
        loaded({"whole": pipeline, "net": pipeline[-1]}, part="net")


def test_an_activation_in_a_config_is_a_hint_and_may_not_be_contradicted():
    checkpoint = {"state_dict": state_dict(), "hyper_parameters": {"activation": "nn.Tanh()"}}
    with pytest.raises(mlp_eval.MissingFacts, match=r"tanh in hyper_parameters\.activation"):
        loaded(checkpoint, activation=None)
    with pytest.raises(mlp_eval.UsageError, match="records tanh"):
        loaded(checkpoint, activation="relu")
    assert_computes(loaded(checkpoint))
    with pytest.raises(mlp_eval.FileError, match="celu"):
        loaded({"state_dict": state_dict(), "act": "CELU"})


def test_a_config_may_be_json_text():
    layers = [{"config": {"activation": name}} for name in ("tanh", "tanh", "softmax")]
    with pytest.raises(mlp_eval.UsageError, match="records tanh"):
        loaded({"config": json.dumps({"layers": layers}), **named(LAYERS)}, activation="relu")


def test_an_activation_whose_slope_is_not_stored_is_only_a_hint():
    checkpoint = {"state_dict": state_dict(), "activation": "LeakyReLU"}
    with pytest.raises(mlp_eval.MissingFacts, match="mentions leaky-relu"):
        loaded(checkpoint, activation=None)
    assert loaded(checkpoint, activation="leaky-relu:0.2").facts["activation"].value == "leaky-relu:0.2"


def test_the_last_of_a_list_of_activations_is_the_outputs():
    assert loaded({**named(LAYERS), "activations": ["tanh", "tanh", "sigmoid"]}).output == "sigmoid"


class PickledKerasModel:
    def __reduce__(self):
        return print, (io.BytesIO((FIXTURES / "keras3_sequential.keras").read_bytes()),)


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_keras_model_in_a_bundle(protocol):
    Path("net.pkl").write_bytes(pickle.dumps({"model": PickledKerasModel(), "labels": list("abc")}, protocol))
    oracle = json.loads((FIXTURES / "oracle.json").read_text())
    found = mlp_eval.predict(mlp_eval.load_model("net.pkl"), np.array(oracle["inputs"]["table"]))
    expected = oracle["loads"]["keras3_sequential.keras"]["probabilities"]
    np.testing.assert_allclose(found.probabilities, expected, atol=2e-6)
    assert found.class_names == list("abc")


def test_npz_json_and_safetensors_hold_entries_too():
    entries = {"threshold": 0.3, "classes": ["no", "yes"], "features": COLUMNS, "activation": "tanh"}
    np.savez("net.npz", **named(LAYERS), **entries)
    write_json("net.json", named(LAYERS) | entries)
    save_file(named(LAYERS), "net.safetensors", {key: str(value) for key, value in entries.items()})
    for path in "net.npz", "net.json", "net.safetensors":
        model = mlp_eval.load_model(path, activation="tanh")
        assert (model.threshold, model.class_names, model.feature_names) == (0.3, ("no", "yes"), (*COLUMNS,))
        assert_computes(model)


def test_safetensors_stores_a_layer_that_runs_twice_once():
    first, twice, last = random_layers(4, 5, 5, 2)
    stored = {key: value.copy() for key, value in state_dict([first, twice, last], (0, 2, 6)).items()}
    save_file(stored, "net", {"format": "pt", "4.weight": "2.weight", "4.bias": "2.bias"})
    expected = probabilities([first, twice, twice, last], FEATURES)
    assert_computes(mlp_eval.load_model("net", activation="tanh"), expected)


def test_the_state_dicts_of_wrapped_modules():
    assert_computes(loaded({"n_averaged": np.array(3), **state_dict(prefix="module.")}))
    assert_computes(loaded({"sd": state_dict(prefix="_orig_mod.")}))


def test_a_pruning_mask_is_applied():
    state, (weights, bias) = state_dict(), LAYERS[0]
    state["0.weight_orig"], state["0.weight_mask"] = state.pop("0.weight"), (weights.T > 0).astype("f4")
    assert_computes(loaded(state), probabilities([(np.maximum(weights, 0), bias), *LAYERS[1:]], FEATURES))


def test_a_module_after_the_last_layer_is_not_passed_over():
    model = loaded(state_dict(modules=6))
    assert "5" in model.facts["last_module"].value
    with pytest.raises(mlp_eval.MissingFacts, match="module 5"):
        mlp_eval.predict(model, FEATURES)
    assert_computes(loaded(state_dict(modules=6), output_activation="softmax"))


def test_layers_with_no_module_between_them_are_pointed_out():
    with pytest.raises(mlp_eval.MissingFacts, match="no module follows layer 2") as missing:
        loaded(state_dict(places=(0, 2, 3), modules=4), activation=None)
    assert "tanh,identity" in missing.value.questions[0].likely


class Layer:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Affine(Layer): ...


class Tanh(Layer): ...


class LeakyReLU(Layer): ...


class SoftmaxWithLoss(Layer): ...


class Dropout(Layer): ...


class BatchNormalization(Layer): ...


class Doubling(Layer): ...


def network(*following):
    """Each dense layer, and then the objects that follow it."""
    layers = {}
    for at, ((weights, bias), after) in enumerate(zip(LAYERS, following, strict=True)):
        layers[f"Affine{at}"] = Affine(W=weights, b=bias, x=None)
        layers |= {f"{type(layer).__name__}{at}": layer for layer in after}
    return SimpleNamespace(layers=layers, last_layer=SoftmaxWithLoss(loss=0.1))


SHARED_TANH = Tanh()


@pytest.mark.parametrize(
    "tree",
    [
        network([Tanh(out=FEATURES)], [Tanh()], []),
        network([SHARED_TANH], [SHARED_TANH], [SoftmaxWithLoss()]),
        [Affine(W=w, b=b, act=act) for (w, b), act in zip(LAYERS, [np.tanh, Tanh(), None], strict=True)],
        Layer(**{f"fc{at}": Affine(W=w, b=b) for at, (w, b) in enumerate(LAYERS)}, between=Tanh()),
        Layer(**{f"fc{at}": Affine(W=w, b=b, f="tanh" * (at < 2)) for at, (w, b) in enumerate(LAYERS)}),
        [[*layer, act] for layer, act in zip(LAYERS, [Tanh(), "tanh", "softmax"], strict=True)],
    ],
)
def test_an_option_may_not_contradict_layer_objects(tree):
    assert_computes(loaded(tree))
    with pytest.raises(mlp_eval.MissingFacts, match="the file has tanh"):
        loaded(tree, activation=None)
    with pytest.raises(mlp_eval.UsageError, match="records tanh"):
        loaded(tree, activation="relu")


def test_each_layer_object_has_its_own_place():
    with pytest.raises(mlp_eval.UsageError, match=r"records leaky-relu:0\.2,identity"):
        loaded(network([LeakyReLU(alpha=0.2)], [], []), activation="leaky-relu:0.2")
    expected = softmax(np.tanh(logits(LAYERS, FEATURES)), axis=1)
    assert_computes(loaded(network([Tanh()], [Tanh()], [Tanh()])), expected)


@pytest.mark.parametrize("layer", [Dropout(dropout_ratio=0.5), BatchNormalization(), Doubling()])
def test_other_layer_objects_are_refused_by_name(layer):
    with pytest.raises(mlp_eval.FileError, match=type(layer).__name__):
        loaded(network([Tanh(), layer], [Tanh()], []))

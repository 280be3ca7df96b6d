"""scikit-learn's estimators, against their own outputs."""

import copy
import sys

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingRandomSearchCV, RandomizedSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import mlp_eval

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FEATURES = np.random.default_rng(0).normal(size=(60, 4))
LABELS = FEATURES[:, :3].argmax(axis=1)


class OwnClassifier(MLPClassifier):
    pass


class OwnScaler(StandardScaler):
    pass


def network(kind=MLPClassifier, **settings):
    return kind(**{"hidden_layer_sizes": (5,), "max_iter": 5, "random_state": 0, **settings})


def loaded(estimator, **options):
    joblib.dump(estimator, "net.joblib")
    return mlp_eval.load_model("net.joblib", scale="none", **options)


def changed(**attributes):
    estimator = network().fit(FEATURES, LABELS % 2)
    vars(estimator).update(attributes)
    return estimator


def assert_agrees(model, estimator):
    found = mlp_eval.predict(model, FEATURES).probabilities
    np.testing.assert_allclose(found, estimator.predict_proba(FEATURES), atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        network(solver="lbfgs", activation="logistic"),
        network(solver="sgd", activation="identity", learning_rate="adaptive"),
        network(early_stopping=True, activation="tanh"),
        make_pipeline(MinMaxScaler(), MaxAbsScaler(), make_pipeline(RobustScaler(), network())),
        make_pipeline(StandardScaler().set_output(transform="default"), network()),
        RandomizedSearchCV(network(), {"alpha": [0.1, 1]}, n_iter=2, cv=2),
        HalvingRandomSearchCV(network(), {"alpha": [0.1, 1]}, n_candidates=2, cv=2, random_state=0),
    ],
)
def test_every_attribute_that_fit_sets_is_understood(estimator):
    assert_agrees(loaded(estimator.fit(FEATURES, LABELS)), estimator)


def test_a_frozen_step_is_read_as_the_step():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(StandardScaler().fit(FEATURES * 2))
    pipeline = make_pipeline(frozen, network()).fit(FEATURES, LABELS)
    assert_agrees(loaded(pipeline), pipeline)


def test_a_multi_label_fit_is_recorded():
    targets = (FEATURES[:, :3] > 0).astype(int)
    estimator = network().fit(FEATURES, targets)
    model = loaded(estimator)
    assert model.task == "multi-label"
    assert_agrees(model, estimator)
    assert mlp_eval.evaluate(model, (FEATURES, targets)).accuracy == estimator.score(FEATURES, targets)
    likeliest = mlp_eval.predict(model, FEATURES, multilabel=False).predicted
    assert likeliest.tolist() == estimator.predict_proba(FEATURES).argmax(axis=1).tolist()


def test_a_subclass_does_not_record_its_structure():
    estimator = network(OwnClassifier).fit(FEATURES, LABELS)
    with pytest.raises(mlp_eval.MissingFacts, match="OwnClassifier is a subclass"):
        loaded(estimator)
    with pytest.raises(mlp_eval.UsageError, match="records relu"):
        loaded(estimator, activation="tanh")
    assert_agrees(loaded(estimator, activation="relu"), estimator)


def test_attributes_that_an_author_added_are_used():
    model = loaded(changed(threshold=0.3, feature_names=list("abcd"), test_accuracy=0.9, trained_by="me"))
    assert (model.threshold, model.feature_names) == (0.3, tuple("abcd"))


def test_names_put_in_place_of_the_classes_leave_the_labels_as_they_were():
    model = loaded(changed(classes_=np.array(["no", "yes"])))
    assert (model.classes, model.class_names) == (("0", "1"), ("no", "yes"))


def test_a_sampler_takes_no_part_in_predicting(monkeypatch):
    sampler = type("SMOTE", (), {"__module__": "imblearn.over_sampling._smote"})
    for module in "imblearn", "imblearn.over_sampling", sampler.__module__:
        monkeypatch.setitem(sys.modules, module, type("Module", (), {"SMOTE": sampler}))
    pipeline = make_pipeline(StandardScaler(), network()).fit(FEATURES, LABELS)
    resampling = copy.deepcopy(pipeline)
    resampling.steps.insert(1, ("smote", sampler()))
    assert_agrees(loaded(resampling), pipeline)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: changed(activation="swish"), "activation is swish"),
        (lambda: changed(out_activation_="identity"), "out_activation_ is identity"),
        (lambda: changed(n_layers_=2), "n_layers_"),
        (lambda: changed(gain_=2.0), "attribute gain_ is not understood"),
        (network, "before it was fitted"),
        (lambda: make_pipeline(StandardScaler(), changed()), "StandardScaler was saved before it was fitted"),
        (lambda: make_pipeline(OwnScaler(), network()).fit(FEATURES, LABELS), "OwnScaler is a class whose"),
        (lambda: GridSearchCV(network(), {}, cv=2, refit=False).fit(FEATURES, LABELS), "refit=False"),
        (lambda: RandomForestClassifier(2).fit(FEATURES, LABELS), "RandomForestClassifier is not an MLP"),
    ],
)
def test_what_is_not_read_is_refused_by_name(make, cause):
    with pytest.raises(mlp_eval.FileError, match=cause):
        loaded(make())

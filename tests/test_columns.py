"""Which column is a feature, which holds the labels, and when that is asked."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import logits, probabilities, random_layers, saved_model, write_csv

import mlp_eval
from mlp_eval.data.tables import table as tables

LAYERS = random_layers(3, 6, 2, seed=4)
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"a": RANDOM.normal(size=200), "b": RANDOM.normal(size=200), "flag": RANDOM.integers(0, 2, 200)}
)
LABELS = logits(LAYERS, FRAME.to_numpy()).argmax(axis=1)
IDS = RANDOM.permutation(5000)[:200]


def saved(frame, path="table.csv", **options):
    frame.to_csv(path, index=False)
    return mlp_eval.load_data(path, **options)


def with_first(name, values, frame=FRAME):
    return pd.DataFrame({name: values}).join(frame)


@pytest.fixture
def model():
    return saved_model(LAYERS, scale="none")


@pytest.fixture
def named():
    return saved_model(LAYERS, scale="none", feature_names="a,b,flag")


@pytest.mark.parametrize("name", ["customer_id", "PassengerId", "id", "Row Number", "S.No"])
def test_an_id_is_neither_a_feature_nor_a_label(model, name):
    data = saved(with_first(name, IDS))
    np.testing.assert_allclose(
        mlp_eval.predict(model, data).probabilities, probabilities(LAYERS, FRAME.to_numpy()), atol=1e-6
    )
    with pytest.raises(mlp_eval.FileError, match="no column that could hold the labels"):
        mlp_eval.evaluate(model, data)


@pytest.mark.parametrize("job", [mlp_eval.evaluate, mlp_eval.predict])
def test_an_id_under_any_name_does_not_turn_a_flag_into_labels(model, job):
    with pytest.raises(mlp_eval.MissingFacts, match="--label-column"):
        job(model, saved(with_first("customer", IDS)))


def test_an_id_may_be_named_as_an_input():
    frame = with_first("user_id", IDS, FRAME[["b", "flag"]]).assign(label=0)
    with pytest.raises(mlp_eval.FileError, match="--feature-names"):
        mlp_eval.evaluate(saved_model(LAYERS, scale="none"), saved(frame))
    stated = saved_model(LAYERS, scale="none", feature_names="user_id,b,flag")
    assert mlp_eval.evaluate(stated, saved(frame)).samples == 200


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.assign(churned=LABELS)[["a", "b", "churned", "flag"]],  # dummies come after the labels
        FRAME.assign(churned=LABELS).rename(columns={"flag": "class"}),
        FRAME.assign(flag=FRAME.flag.map({0: "no", 1: "yes"}), churned=LABELS),
    ],
)
def test_labels_are_asked_for_where_two_columns_could_hold_them(model, frame):
    with pytest.raises(mlp_eval.MissingFacts, match="churned"):
        mlp_eval.evaluate(model, saved(frame))


@pytest.mark.parametrize("name", ["label", "Target", "class", "y"])
def test_a_header_settles_the_labels(model, name):
    assert mlp_eval.evaluate(model, saved(FRAME.assign(**{name: LABELS}))).accuracy == 1


def test_the_only_column_that_could_hold_the_labels_may_stand_anywhere():
    frame = FRAME.assign(flag=FRAME.flag + 0.5)
    frame.insert(1, "churned", logits(LAYERS, frame.to_numpy()).argmax(axis=1))
    assert mlp_eval.evaluate(saved_model(LAYERS, scale="none"), saved(frame)).accuracy == 1


@pytest.mark.parametrize("path", ["sorted.csv", "sorted.csv.gz"])
def test_the_ends_are_judged_on_rows_from_all_over_the_file(model, path):
    """The first column holds a number that is no class only in the second half, so the labels are last."""
    rows = 60_000
    frame = pd.DataFrame({"a": np.where(np.arange(rows) < 0.5 * rows, 0, 7.5), "b": 0.25, "c": 0.5, "d": 1})
    frame.to_csv(path, index=False, header=False)
    assert mlp_eval.evaluate(model, path).to_dict()["data"]["label_column"]["value"] == "last"


def test_categories_are_not_left_out_to_make_a_table_fit(model):
    data = saved(FRAME.assign(city=np.where(LABELS, "Lyon", "Osaka"), label=LABELS))
    with pytest.raises(mlp_eval.FileError, match=r"text in city.*--ignore-column"):
        mlp_eval.evaluate(model, data)


def test_words_for_numbered_classes_need_their_order(model):
    data = saved(FRAME.assign(label=np.where(LABELS, "Yes", "No")))
    with pytest.raises(mlp_eval.UsageError, match="--class-names"):
        mlp_eval.evaluate(model._replace(classes=("0", "1")), data)
    assert mlp_eval.evaluate(saved_model(LAYERS, scale="none", class_names="no,yes"), data).accuracy == 1


def test_names_match_in_any_case_and_punctuation():
    model = saved_model(LAYERS, scale="none", feature_names=["blood pressure", "B.M.I.", "is_new"])
    frame = FRAME.set_axis(["BloodPressure", "bmi", "Is-New"], axis=1).iloc[:, ::-1]
    assert mlp_eval.evaluate(model, saved(frame.assign(label=LABELS))).accuracy == 1
    assert mlp_eval.evaluate(model, (frame, LABELS)).accuracy == 1


def test_a_training_table_that_mostly_matches_is_not_followed_by_position():
    saved(FRAME, "train.csv")
    model = saved_model(LAYERS, scale="standard", fit_on="train.csv")
    expected = mlp_eval.predict(model, saved(FRAME)).probabilities
    for header in ["b", "a", "mark"], ["p", "a", "q"]:
        with pytest.raises(mlp_eval.MissingFacts, match="--feature-names"):
            mlp_eval.predict(model, saved(FRAME.set_axis(header, axis=1)))
    renamed = saved(FRAME.set_axis(list("pqr"), axis=1))
    np.testing.assert_array_equal(mlp_eval.predict(model, renamed).probabilities, expected)
    stated = mlp_eval.load_model("net.json", feature_names="a,b,mark")
    swapped = saved(FRAME[["b", "a", "flag"]].rename(columns={"flag": "mark"}))
    np.testing.assert_array_equal(mlp_eval.predict(stated, swapped).probabilities, expected)


def test_two_models_take_different_columns_in_one_pass(named):
    layers = random_layers(2, 2)
    narrow = saved_model(layers, scale="none", feature_names="flag,a")
    result = mlp_eval.compare(narrow, named, saved(FRAME.assign(label=LABELS)))
    right = logits(layers, FRAME[["flag", "a"]].to_numpy()).argmax(axis=1) == LABELS
    assert (result.a.correct, result.b.correct) == (right.sum(), 200)


@pytest.mark.parametrize("rename", [str.upper, "other_{}".format])
def test_each_of_many_names_is_looked_at_a_few_times(monkeypatch, rename):
    names, calls, plain_name = [f"x{at}" for at in range(3000)], [], tables.plain_name
    model = saved_model(random_layers(3000, 2), scale="none", feature_names=names)
    write_csv("wide.csv", [[*map(rename, names), "label"], *[[0.5] * 3000 + [1]] * 3])
    monkeypatch.setattr(tables, "plain_name", lambda name: calls.append(name) or plain_name(name))
    if rename is str.upper:
        assert mlp_eval.evaluate(model, "wide.csv").samples == 3
    else:
        with pytest.raises(mlp_eval.MissingFacts, match="2992 more"):
            mlp_eval.evaluate(model, "wide.csv")
    assert 3000 < len(calls) < 5 * 3000


def test_ids_must_agree_on_every_row(named):
    frame = with_first("customer", np.arange(40_000), pd.concat([FRAME] * 200, ignore_index=True))
    answers = pd.DataFrame({"customer": frame.customer, "label": np.tile(LABELS, 200)})
    answers.to_csv("answers.csv", index=False)
    assert mlp_eval.evaluate(named, saved(frame, labels="answers.csv")).accuracy == 1
    answers.iloc[[*range(39_998), 39_999, 39_998]].to_csv("answers.csv", index=False)
    with pytest.raises(mlp_eval.FileError, match="row 39998"):
        mlp_eval.evaluate(named, saved(frame, labels="answers.csv"))


def test_labels_that_spell_the_start_of_a_pickle():
    np.save("x.npy", np.eye(3)[[0, 1, 2, 2]])
    Path("y.txt").write_text("cow\nhen\npony\npony\n")
    model = saved_model([(np.eye(3), np.zeros(3))], scale="none", class_names="cow,hen,pony")
    assert mlp_eval.evaluate(model, mlp_eval.load_data("x.npy", labels="y.txt")).accuracy == 1


@pytest.mark.skipif(not hasattr(getattr(np, "dtypes", None), "StringDType"), reason="needs NumPy 2")
def test_labels_as_numpy_strings():
    labels = np.where(LABELS, "yes", "no").astype(np.dtypes.StringDType())
    model = saved_model(LAYERS, scale="none", class_names="no,yes")
    assert mlp_eval.evaluate(model, (FRAME.to_numpy(), labels)).accuracy == 1


def test_a_stray_label_does_not_hand_the_labels_to_a_flag(model):
    with pytest.raises(mlp_eval.MissingFacts, match="outcome, flag"):
        mlp_eval.evaluate(model, saved(with_first("outcome", np.r_[LABELS[:-3], -1, -1, 2])))


def test_a_rising_first_column_may_be_no_feature(model):
    with pytest.raises(mlp_eval.MissingFacts, match="--label-column"):
        mlp_eval.predict(model, saved(with_first("time", np.arange(200) / 4)))


@pytest.mark.parametrize("form", ["kind_{}", "{} (yes)", "is {}?", "{}"])
def test_one_hot_columns_go_by_their_headers(form):
    model = saved_model(LAYERS, scale="none", class_names="Red wine,Dark ale")
    hot = pd.DataFrame({form.format("dark_ale"): LABELS, form.format("red_wine"): 1 - LABELS})
    assert mlp_eval.evaluate(model, saved(FRAME.join(hot), label_column=list(hot))).accuracy == 1
    assert mlp_eval.evaluate(model, (FRAME, hot)).accuracy == 1
    with pytest.raises(mlp_eval.FileError, match="out of order"):
        mlp_eval.evaluate(model, (FRAME, hot.set_axis(["dark ale", "other"], axis=1)))


def test_numeric_class_names_take_over_from_stored_places():
    model = saved_model(LAYERS, scale="none", class_names="2,1")._replace(classes=("0", "1"))
    for offset in 0, 1:
        assert (
            mlp_eval.evaluate(model, saved(FRAME.assign(label=2 - LABELS), label_offset=offset)).accuracy == 1
        )


def test_a_model_does_not_borrow_anothers_class_order(model):
    data = saved(FRAME.assign(label=np.where(LABELS, "yes", "no")))
    with pytest.raises(mlp_eval.UsageError, match="--class-names"):
        mlp_eval.compare(model._replace(classes=("yes", "no")), model, data)


def test_a_series_of_names_as_pandas_saves_it():
    pd.Series(np.where(LABELS, "yes", "no"), name="kind").to_csv("y.csv")
    model = saved_model(LAYERS, scale="none", class_names="no,yes")
    assert mlp_eval.evaluate(model, saved(FRAME, labels="y.csv")).accuracy == 1


@pytest.mark.parametrize("others", [{"y_pred": LABELS}, {"year": LABELS, "species": LABELS}])
def test_another_array_is_not_taken_for_the_labels(model, others):
    np.savez("data.npz", x=FRAME, **others)
    with pytest.raises(mlp_eval.FileError, match="could be the labels"):
        mlp_eval.evaluate(model, "data.npz")


def test_pickled_labels_are_read_or_named():
    model = saved_model(LAYERS, scale="none", class_names="no,yes")
    names, rest = np.where(LABELS, "yes", "no").tolist(), {"x": FRAME.to_numpy().tolist(), "fold": LABELS * 0}
    Path("data.pkl").write_bytes(pickle.dumps({"labels": names, **rest}))
    assert mlp_eval.evaluate(model, "data.pkl").accuracy == 1
    Path("data.pkl").write_bytes(pickle.dumps({"labels": pd.Series(LABELS), **rest}))
    with pytest.raises(mlp_eval.FileError, match="labels in it is a pandas"):
        mlp_eval.evaluate(model, "data.pkl")


def test_arrays_do_not_go_by_position_against_their_own_names(named):
    np.savez("data.npz", x=FRAME, y=LABELS, feature_names=["a", "b", "flag"])
    assert mlp_eval.evaluate(named, "data.npz").accuracy == 1
    np.savez("data.npz", x=FRAME, y=LABELS, feature_names=["b", "a", "flag"])
    with pytest.raises(mlp_eval.MissingFacts, match="another order"):
        mlp_eval.evaluate(named, "data.npz")

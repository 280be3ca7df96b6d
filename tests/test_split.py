"""`--test-size` picks the rows that scikit-learn's train_test_split picks."""

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import customers, fitted, passthrough
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import mlp_eval
from mlp_eval.binding import splitting


@pytest.mark.parametrize("seed", range(8))
def test_the_rows_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    for _ in range(40):
        classes = random.integers(2, 6)
        # Equal classes make ties, which are broken at random.
        labels = random.permutation(np.repeat(range(classes), random.choice([10, 15, 15, 41], classes)))
        size = [0.2, 0.3, 1 / 3, 0.5, 7][random.integers(5)]
        strata, state = [None, labels][random.integers(2)], int(random.integers(2**32))
        _, expected = train_test_split(
            range(len(labels)), test_size=size, random_state=state, stratify=strata
        )
        assert splitting.test_rows(len(labels), size, state, strata).nonzero()[0].tolist() == sorted(expected)


def rows_of(cli, options):
    assert cli("evaluate --weights net.json --data all.csv --predictions out.csv", options).code == 0
    return pd.read_csv("out.csv").iloc[:, 0].astype(str).str.split(":").str[-1].astype(int).tolist()


@pytest.mark.parametrize("coding", ["numbers", "names", "one-hot"])
def test_strata_sort_as_the_labels_do(cli, coding):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(90, 3)), columns=list("abc"))
    classes = random.integers(0, 3, 90)
    passthrough(3, class_names="ant,bee,cow")
    labels = {
        "numbers": pd.DataFrame({"label": classes}),
        "names": pd.DataFrame({"label": np.array(["ant", "bee", "cow"])[classes]}),
        "one-hot": pd.DataFrame(np.eye(3, dtype=int)[classes], columns=["ant", "bee", "cow"]),
    }[coding]
    table.join(labels).to_csv("all.csv", index=False)
    strata = labels.to_numpy().squeeze()
    train, test = map(sorted, train_test_split(range(90), test_size=0.3, random_state=0, stratify=strata))
    options = "--test-size 0.3 --seed 0 --stratify"
    assert rows_of(cli, options) == rows_of(cli, f"{options} --batch-size 1") == test
    assert rows_of(cli, f"{options} --split train") == train
    assert rows_of(cli, f"{options} --limit 5") == test[:5]
    assert rows_of(cli, f"{options} --split all") == list(range(90))


def test_classes_that_sort_unlike_their_labels_leave_the_strata_open(cli):
    classes = np.random.default_rng(1).integers(0, 3, 90)
    names = np.array(["low", "mid", "high"])[classes]
    pd.DataFrame({"a": 0.5, "b": 0.5, "c": 0.5, "label": names}).to_csv("all.csv", index=False)
    passthrough(3, class_names="low,mid,high")
    options = "--test-size 0.3 --seed 0 --stratify"
    cli("evaluate --weights net.json --data all.csv", options).fails(2, "--strata")
    for stated, strata in ("labels", names), ("classes", classes), ("one-hot", np.eye(3)[classes]):
        _, test = train_test_split(range(90), test_size=0.3, random_state=0, stratify=strata)
        assert rows_of(cli, f"{options} --strata {stated}") == sorted(test)


@pytest.mark.parametrize(("name", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
def test_one_command_repeats_a_notebooks_score(cli, name, scaler):
    table = customers()[["floor", "age", "income", "left"]]
    table.loc[::11, "age"] = np.nan
    table.to_csv("all.csv", index=False)
    train, test = (
        part.copy() for part in train_test_split(table.fillna(table.median()), test_size=0.25, random_state=7)
    )
    scaling = scaler().fit(train[["age", "income"]])
    for part in train, test:
        part[["age", "income"]] = scaling.transform(part[["age", "income"]])
    net = fitted(MLPClassifier((5,), max_iter=40, random_state=0), train.to_numpy()[:, :3], train.left)
    joblib.dump(net, "net.pkl")
    command = "evaluate --weights net.pkl --data all.csv --label-column left"
    command += " --test-size 0.25 --seed 7 --fill median"
    result = cli(command, f"--scale {name} --scale-columns Age,income --format json").json
    assert result["log_loss"] == pytest.approx(log_loss(test.left, net.predict_proba(test.to_numpy()[:, :3])))
    assert set(result["most_confident_mistakes"]) <= set(test.index)
    assert (result["samples"], result["data"]["split"]) == (75, "test")
    cli(command, f"--scale {name} --scale-columns height").fails(2, "height", "floor, age, income")
    cli(command, "--scale none --scale-columns age").fails(2, "--scale-columns")
    model = mlp_eval.load_model("net.pkl", scale=name, scale_columns=["age", "income"], fill="median")
    data = mlp_eval.load_data("all.csv", label_column="left", test_size=0.25, seed=7)
    assert mlp_eval.evaluate(model, data).log_loss == result["log_loss"]
    asked = cli(command)
    asked.fails(2, "--scale")
    assert "TRAINING_DATA" not in asked.err


def test_a_fault_is_named_by_its_row_in_the_file(cli):
    passthrough(2)
    _, (row, *_) = train_test_split(range(50), test_size=0.2, random_state=3)
    features = np.ones((50, 2))
    features[row] = np.nan
    np.savez("all.npz", x=features, y=np.arange(50) % 2)
    cli("evaluate --weights net.json --data all.npz --test-size 0.2 --seed 3").fails(1, f"row {row},")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--test-size 0.2", "seed"),
        ("--seed 1", "test"),
        ("--test-size 9 --seed 1", "none of the 6 rows"),
        ("--test-size 0.5 --seed 1 --stratify", "rarest in 1 rows"),
        ("--test-size 0.5 --seed 1 --split validation", "no validation split"),
        ("--split train", "--split"),
    ],
)
def test_a_split_that_cannot_be_made_is_a_usage_error(cli, options, phrase):
    passthrough(2)
    np.savez("all.npz", x=np.ones((6, 2)), y=[0, 0, 0, 0, 0, 1])
    cli("evaluate --weights net.json --data all.npz", options).fails(2, phrase)


def test_data_in_splits_must_name_the_one_that_is_divided(cli):
    passthrough(2)
    np.savez(
        "all.npz", x_train=np.ones((20, 2)), y_train=np.zeros(20), x_test=np.ones((10, 2)), y_test=np.ones(10)
    )
    command = "evaluate --weights net.json --data all.npz --test-size 0.5 --seed 0 --format json"
    cli(command).fails(2, "--split")
    assert [cli(command, f"--split {name}").json["samples"] for name in ("train", "all")] == [10, 15]

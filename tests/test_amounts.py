"""When a model predicts amounts, and in which units."""

import shlex
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import customers, fitted, named, saved_model
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import mlp_eval

COMMAND = "evaluate --weights net.pkl --data all.csv --format json"


@pytest.fixture
def table():
    table = customers()[["age", "floor", "spend"]]
    table = table.assign(age=(table.age - 54) / 20, floor=table.floor - 2)
    table.to_csv("all.csv", index=False)
    return table


def trained(table, targets):
    net = fitted(
        MLPRegressor(hidden_layer_sizes=(4,), solver="lbfgs", random_state=0),
        table[["age", "floor"]],
        np.ravel(targets),
    )
    joblib.dump(net, "net.pkl")
    return net


def outputs(net, table):
    return net.predict(table[["age", "floor"]])[:, None]


def test_the_only_column_left_is_the_target(cli, table):
    net = trained(table, table.spend)
    result = cli(COMMAND).json
    assert result["rmse"] == pytest.approx(root_mean_squared_error(table.spend, outputs(net, table)))
    assert [each["name"] for each in result["targets"]] == ["spend"]
    table.assign(tip=table.spend / 10).to_csv("all.csv", index=False)
    cli(COMMAND).fails(2, "--label-column", "spend, tip")


@pytest.mark.parametrize(
    "option", ["--threshold 0.3", "--multilabel", "--label-offset 1", "--output-activation sigmoid"]
)
def test_options_on_classes_do_not_apply(cli, table, option):
    trained(table, table.spend)
    cli(COMMAND, option).fails(2, option.split()[0])


@pytest.mark.parametrize(("name", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
def test_a_scaled_target_stops_the_run_until_it_is_undone(cli, table, name, scaler):
    train, test = train_test_split(table, test_size=0.3, random_state=0)
    scaling = scaler().fit(train[["spend"]])
    net = trained(train, scaling.transform(train[["spend"]]))
    expected = pytest.approx(
        root_mean_squared_error(test.spend, scaling.inverse_transform(outputs(net, test)))
    )
    command = f"{COMMAND} --test-size 0.3 --seed 0"
    cli(command).fails(2, "--preprocess-target")
    assert cli(command, "--preprocess-target none").json["r2"] < 0
    assert cli(command, f"--preprocess-target {name}").json["rmse"] == expected
    found = cli(
        f"predict all.csv --weights net.pkl --test-size 0.3 --seed 0 --preprocess-target {name} --format json"
    ).json
    assert (
        root_mean_squared_error(test.spend.sort_index(), [each["prediction"] for each in found]) == expected
    )
    train.to_csv("train.csv", index=False)
    assert cli(f"convert-weights net.pkl --preprocess-target {name} --fit-on train.csv").code == 0
    assert cli(command.replace("net.pkl", "net.json")).json["rmse"] == expected
    joblib.dump(scaling, "y_scaler.pkl")
    cli("predict all.csv --weights net.pkl").fails(2, "--preprocess-target y_scaler.pkl")
    assert cli("convert-weights net.pkl -o open.json").code == 0
    assert cli(shlex.split(cli(command).err.splitlines()[-1])[1:]).json["rmse"] == expected
    Path("y_scaler.pkl").unlink()
    cli("predict all.csv --weights open.json").fails(2, "y_scaler.pkl lies beside")


def test_a_network_that_is_only_badly_trained_is_scored(cli, table):
    targets = (table.spend - 60) * 10
    table.assign(spend=targets).to_csv("all.csv", index=False)
    net = MLPRegressor(max_iter=25, random_state=0)
    joblib.dump(fitted(net, table[["age", "floor"]], targets), "net.pkl")
    assert cli(COMMAND).json["rmse"] == pytest.approx(root_mean_squared_error(targets, outputs(net, table)))


def test_outputs_in_the_targets_units_pass_over_a_scaler_beside_the_model(cli, table):
    net = trained(table, table.spend)
    joblib.dump(StandardScaler().fit(table[["spend"]]), "y_scaler.pkl")
    found = cli("predict all.csv --weights net.pkl --format json").json
    np.testing.assert_allclose([each["prediction"] for each in found], outputs(net, table).ravel())


@pytest.mark.parametrize(("name", "undo"), [("log", np.exp), ("log1p", np.expm1)])
def test_a_target_that_was_fitted_as_its_logarithm(cli, table, name, undo):
    net = trained(table, getattr(np, name)(table.spend))
    cli(COMMAND).fails(2, "--preprocess-target")
    expected = root_mean_squared_error(table.spend, undo(outputs(net, table)))
    assert cli(COMMAND, f"--preprocess-target {name}").json["rmse"] == pytest.approx(expected)


def test_a_file_of_arrays_is_a_regressor_only_if_that_is_stated(cli, table):
    net = trained(table, table.spend)
    Path("net.pkl").unlink()
    np.savez("net.npz", **named(list(zip(net.coefs_, net.intercepts_, strict=True))))
    model = "--weights net.npz --activation relu --format json"
    cli(f"evaluate --data all.csv --label-column spend {model}").fails(1, "--regression")
    cli(f"predict all.csv --label-column spend {model}").fails(2, "--regression")
    cli(f"predict all.csv {model} --regression").fails(2, "--label-column")
    found = cli(f"predict all.csv --label-column spend {model} --regression").json
    np.testing.assert_allclose([each["prediction"] for each in found], outputs(net, table).ravel())
    cli("evaluate --data all.csv --label-column spend --weights net.npz --regression").fails(
        2, "RMSE", "relu"
    )


def test_a_last_sigmoid_is_part_of_an_amount():
    saved_model([(np.ones((1, 1)), np.zeros(1))], scale="none", output_activation="sigmoid")
    mlp_eval.save_model(mlp_eval.load_model("net.json", regression=True), "amounts.json")
    result = mlp_eval.evaluate(mlp_eval.load_model("amounts.json"), ([[0.0], [np.log(3)]], [0.5, 0.75]))
    assert result.rmse == pytest.approx(0, abs=1e-7)


def test_a_classifier_cannot_be_stated_to_be_a_regressor(cli):
    cli("evaluate --example --regression").fails(2, "--regression", "classes")


def test_labels_show_what_a_least_squares_network_is_for():
    model = saved_model([(np.eye(2), np.zeros(2))], scale="none")._replace(task="least-squares")
    features = np.array([[0.9, 0.2], [0.1, 0.7]])
    assert mlp_eval.evaluate(model, (features, [0, 1])).correct == 2
    assert mlp_eval.evaluate(model, (features, np.eye(2))).correct == 2
    assert mlp_eval.evaluate(model, (features, features + 0.25)).mae == pytest.approx(0.25)

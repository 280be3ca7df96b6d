"""A row gets its own label or none, whatever the order of the labels' table."""

import numpy as np
import pandas as pd
import pytest
from helpers import passthrough

import mlp_eval

ROWS = 250
RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(0, 2, ROWS)
# The model is right on every row, so any wrong pair shows.
DATA = pd.DataFrame({"a": 0.75 - CLASSES, "b": CLASSES + 0.25})
SHUFFLED = RANDOM.permutation(ROWS)
ORDERS = {
    "same": np.arange(ROWS),
    "shuffled": SHUFFLED,
    "parting late": np.r_[: ROWS - 20, ROWS - 1 : ROWS - 21 : -1],
    "repeating": np.r_[SHUFFLED, SHUFFLED[:9]],
}
IDS = {
    "id": np.arange(ROWS),
    "PassengerId": 2**53 + np.arange(ROWS),
    "file": [f"{row}.png" for row in range(ROWS)],
    "ID": ["0" * (row % 2) + str(row // 2) for row in range(ROWS)],
}


def tables(**columns):
    return DATA.assign(**columns), pd.DataFrame({**columns, "label": CLASSES})


def correct(data, labels, index=False, model=None, **options):
    data.to_csv("data.csv", index=index)
    labels.to_csv("labels.csv", index=index)
    dataset = mlp_eval.load_data("data.csv", labels="labels.csv", **options)
    return mlp_eval.evaluate(model or passthrough(2), dataset, batch_size=64).correct


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", IDS)
def test_labels_are_found_by_id(name, order):
    data, labels = tables(**{name: IDS[name]})
    labels = labels.iloc[ORDERS[order]]
    assert correct(data, labels) == ROWS
    assert correct(data[:128], labels) == 128
    assert mlp_eval.evaluate(passthrough(2), mlp_eval.load_data(data, labels=labels)).correct == ROWS


def test_a_missing_or_contradicted_id_is_named():
    data, labels = tables(id=np.arange(ROWS))
    with pytest.raises(mlp_eval.FileError, match=r"row 249 has id '249', for which labels\.csv has no label"):
        correct(data, labels[:-1])
    contradicted = pd.concat([labels, labels[7:8].assign(label=1 - CLASSES[7])])
    for rows in 128, ROWS:
        with pytest.raises(mlp_eval.FileError, match="id '7' more than once, with different labels"):
            correct(data[:rows], contradicted)
    with pytest.raises(mlp_eval.FileError, match="id '000', for which"):
        correct(data.assign(id=[f"{row:03}" for row in range(ROWS)]), labels)


def test_an_empty_id_matches_nothing():
    data, labels = tables(id=np.where(np.arange(ROWS) % 100 == 5, np.nan, np.arange(ROWS)))
    assert correct(data.dropna().astype({"id": int}), labels.iloc[SHUFFLED]) == ROWS - 3
    with pytest.raises(mlp_eval.FileError, match="row 5 has id ''"):
        correct(data, labels.iloc[SHUFFLED])


def test_a_repeated_id_needs_one_order_or_another_column():
    data, labels = tables(id=np.arange(ROWS) // 2, visit=np.arange(ROWS) % 2)
    options = {"ignore_column": "visit", "label_column": "label"}
    assert correct(data, labels.iloc[SHUFFLED], **options) == ROWS
    assert correct(data, labels[["id", "label"]], **options) == ROWS
    with pytest.raises(mlp_eval.FileError, match="more than once"):
        correct(data, labels[["id", "label"]].iloc[SHUFFLED], **options)


def test_an_index_is_an_id_unless_it_may_have_been_reset():
    data, labels = tables(id=np.arange(ROWS) * 3)
    assert correct(data, labels.iloc[SHUFFLED].reset_index(drop=True), index=True) == ROWS
    data, labels = (table.iloc[SHUFFLED] for table in tables())
    assert correct(data, labels[::-1], index=True) == ROWS
    with pytest.raises(mlp_eval.FileError, match="row 0 has index '0', but"):
        correct(data.reset_index(drop=True), labels, index=True)


def test_a_frames_index_may_be_the_id():
    data, labels = tables(id=np.arange(ROWS))
    labels.iloc[SHUFFLED].to_csv("labels.csv", index=False)
    dataset = mlp_eval.load_data(data.set_index("id"), labels="labels.csv")
    assert mlp_eval.evaluate(passthrough(2), dataset).correct == ROWS


def test_a_shared_column_that_is_no_id_is_only_checked():
    data, labels = tables(weight=RANDOM.random(ROWS))
    options = {"ignore_column": "weight", "label_column": "label"}
    assert correct(data, labels, **options) == ROWS
    with pytest.raises(mlp_eval.FileError, match="Put their rows in one order"):
        correct(data, labels[::-1], **options)


def test_an_id_may_be_a_feature_too():
    data, labels = tables(id=np.arange(ROWS))
    model = passthrough(2, feature_names=["a", "id"])
    expected = ((data["id"] > data["a"]) == CLASSES).sum()
    assert correct(data, labels.iloc[SHUFFLED], model=model) == expected
    with pytest.raises(mlp_eval.FileError, match="id '0', for which"):
        correct(data, labels.assign(id=labels["id"] + 1), model=model)

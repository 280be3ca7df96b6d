"""Rearranging a table, or adding a second model, changes no prediction, or else stops the run."""

import numpy as np
import pytest
from helpers import probabilities, random_layers, saved_model, write_csv

import mlp_eval

SEEDS = range(60)
FEATURE_NAMES = ["age", "Income", "store_id", "y", "class", "is new", "x1", "height"]
COLUMN_KINDS = [
    lambda random, rows: random.normal(size=rows).round(4),
    lambda random, rows: random.integers(0, 2, rows),
    lambda random, rows: random.integers(1, 4, rows),
    lambda random, rows: random.uniform(0, 1, rows).round(4),
    lambda random, rows: random.integers(18, 90, rows),
]


class Case:
    """A random model, a table of the kind that people save, and the right probabilities for its rows."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.rows, width, self.classes = 24, random.integers(2, 6), random.integers(2, 4)
        self.names = random.permutation(FEATURE_NAMES)[:width].tolist()
        features = [COLUMN_KINDS[random.integers(5)](random, self.rows) for _ in self.names]
        self.columns = dict(zip(self.names, features, strict=True))
        if random.random() < 0.4:
            self.columns = {"customer_id": random.permutation(9000)[: self.rows], **self.columns}
        layers = random_layers(width, 5, self.classes, seed=seed, dtype="f8")
        self.expected = probabilities(layers, np.column_stack(features))
        self.label = str(random.choice(["label", "outcome"]))
        self.columns[self.label] = self.expected.argmax(axis=1)
        self.is_named = random.random() < 0.5
        facts = {
            "scale": random.choice([None, "none", "none"]),
            "feature_names": self.is_named and self.names,
        }
        self.model = saved_model(layers, **{name: value for name, value in facts.items() if value})

    def table(self, rows=None, order=None):
        order = list(self.columns) if order is None else order
        cells = zip(*(self.columns[name][rows].ravel().tolist() for name in order), strict=True)
        return write_csv("table.csv", [order, *cells])

    def holds(self, rows=None, order=None):
        """Whether it ran. If it did, it was right."""
        try:
            found = mlp_eval.predict(self.model, self.table(rows, order)).probabilities
        except mlp_eval.MlpEvalError:
            return False
        np.testing.assert_allclose(found, self.expected[rows].reshape(found.shape), atol=1e-9)
        return True


def shuffled_rows(case):
    return [case.holds(case.random.permutation(case.rows)), case.holds(case.columns[case.label].argsort())]


def reordered_columns(case):
    return [case.holds(order=case.random.permutation(list(case.columns)).tolist())] if case.is_named else []


def single_rows(case):
    return [case.holds([row]) for row in range(0, case.rows, 4)]


def beside_a_second_model(case):
    names = case.random.permutation(case.names)[: case.random.integers(1, len(case.names) + 1)].tolist()
    other = saved_model(
        random_layers(len(names), case.classes), "other.json", scale="none", feature_names=names
    )
    data, outcomes = mlp_eval.load_data(case.table(), label_column=case.label), []
    loss = -np.log(case.expected.max(axis=1)).mean()
    for side, pair in ("a", (case.model, other)), ("b", (other, case.model)):
        try:
            result = getattr(mlp_eval.compare(*pair, data), side)
        except mlp_eval.MlpEvalError:
            outcomes.append(False)
            continue
        assert (result.correct, result.log_loss) == (case.rows, pytest.approx(loss))
        outcomes.append(True)
    return outcomes


@pytest.mark.parametrize("change", [shuffled_rows, reordered_columns, single_rows, beside_a_second_model])
def test_no_prediction_changes_unless_the_run_stops(change):
    ran = [outcome for seed in SEEDS for outcome in change(Case(seed))]
    assert np.mean(ran) > 0.4  # stopping every time would pass too

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import logits, named, passthrough, random_layers, saved_model, write_csv
from scipy.stats import binomtest

import mlp_eval

A, B = random_layers(4, 5, 3), random_layers(4, 6, 3, seed=1)
FEATURES = np.random.default_rng(0).normal(size=(300, 4))
LABELS = np.where(np.arange(300) % 5, logits(A, FEATURES).argmax(axis=1), 0)


@pytest.fixture
def compare(cli):
    saved_model(A, "a.json", scale="none")
    saved_model(B, "b.json", scale="none")
    np.savez("data.npz", x=FEATURES, y=LABELS)
    return lambda *arguments: cli("compare --data data.npz", *arguments)


def test_the_paired_counts(compare):
    a, b = (logits(layers, FEATURES).argmax(axis=1) == LABELS for layers in (A, B))
    result = compare("a.json b.json --format json --batch-size 7").json
    assert (result["only_a_right"], result["only_b_right"]) == ((a & ~b).sum(), (b & ~a).sum())
    assert (result["a"]["correct"], result["b"]["correct"]) == (a.sum(), b.sum())
    assert result["p_value"] == pytest.approx(binomtest((a & ~b).sum(), (a != b).sum()).pvalue)
    assert result["difference"] == pytest.approx(b.mean() - a.mean())
    assert result["classes"][1]["change"] == pytest.approx(b[LABELS == 1].mean() - a[LABELS == 1].mean())


@pytest.mark.parametrize(
    ("pair", "code", "verdict"),
    [
        ("a.json b.json", 3, "B is worse"),
        ("b.json a.json", 0, "B is better"),
        ("a.json a.json", 0, "same rows"),
        ("a.json b.json --limit 3", 0, "do not show"),
    ],
)
def test_the_verdict_and_the_gate(compare, pair, code, verdict):
    outcome = compare(pair, "--fail-if-worse")
    assert outcome.code == code
    assert verdict in outcome.out


def test_options_only_fill_gaps(compare):
    np.savez("bare.npz", **named(B))
    compare("a.json bare.npz").fails(2, "bare.npz", "--activation", "convert-weights")
    compare("bare.npz bare.npz").fails(2, "--activation", "convert-weights")
    result = compare("a.json bare.npz --activation relu --scale /2 --format json").json
    facts = [[result[side]["model"][fact]["value"] for fact in ("activation", "scale")] for side in "ab"]
    assert facts == [["tanh", "none"], ["relu", "/2"]]


def test_classes_and_features_are_matched_by_name():
    a = saved_model(A, scale="none", class_names="x,y,z")._replace(feature_names=tuple("pqrs"))
    shuffled = [(A[0][0][[1, 2, 3, 0]], A[0][1]), (A[1][0][:, [2, 0, 1]], A[1][1][[2, 0, 1]])]
    b = saved_model(shuffled, scale="none", class_names="z,x,y")._replace(feature_names=tuple("qrsp"))
    with pytest.raises(mlp_eval.MissingFacts, match="another order"):
        mlp_eval.compare(a, b, (FEATURES, LABELS))
    result = mlp_eval.compare(a, b, (pd.DataFrame(FEATURES, columns=list("pqrs")), LABELS))
    assert (result.only_a_right, result.only_b_right, result.p_value) == (0, 0, 1)
    flipped = mlp_eval.compare(
        passthrough(1, class_names="x,y"), passthrough(1, class_names="y,x"), ([[2], [-2]], ["y", "x"])
    )
    assert (flipped.a.correct, flipped.b.correct) == (2, 0)


def test_each_model_gets_the_columns_that_it_would_get_alone():
    write_csv(
        "table.csv",
        [[*"qprs", "label"], *([*row, label] for row, label in zip(FEATURES, LABELS, strict=True))],
    )
    by_position = saved_model(A, scale="none")
    by_name = by_position._replace(feature_names=tuple("pqrs"))
    with pytest.raises(mlp_eval.MissingFacts, match="--feature-names"):
        mlp_eval.compare(by_position, by_name, "table.csv")
    by_position = mlp_eval.load_model("net.json", feature_names="by-position")
    for pair in (by_position, by_name), (by_name, by_position):
        result = mlp_eval.compare(*pair, "table.csv")
        assert [result.a.correct, result.b.correct] == [
            mlp_eval.evaluate(each, "table.csv").correct for each in pair
        ]
        assert result.difference != 0


def test_models_that_share_no_rows_are_refused():
    with pytest.raises(mlp_eval.UsageError, match="same labels"):
        mlp_eval.compare(passthrough(3), passthrough(4), (FEATURES, LABELS))
    with pytest.raises(mlp_eval.UsageError, match="different classes"):
        mlp_eval.compare(
            passthrough(2, class_names="a,b"), passthrough(2, class_names="a,c"), (FEATURES, LABELS)
        )


@pytest.mark.parametrize("call", [mlp_eval.evaluate, mlp_eval.predict, partial(mlp_eval.compare, "a.json")])
def test_a_path_in_place_of_a_model_points_to_load_model(call):
    with pytest.raises(mlp_eval.UsageError, match="load_model"):
        call("net.json", "rows.csv")


def test_the_second_model_is_checked_too():
    with pytest.raises(mlp_eval.UsageError, match="load_model"):
        mlp_eval.compare(passthrough(2), "b.json", "rows.csv")

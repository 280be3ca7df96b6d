"""One model in several files, or in a folder."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import named, probabilities, random_layers

import mlp_eval

FEATURES = np.random.default_rng(0).normal(size=(30, 5))
LABELS = np.arange(30) % 3
LAYERS = random_layers(5, 7, 2, 3, dtype="f8")
STATED = "--activation tanh --scale none"


def with_pandas(**how):
    return lambda path, values: pd.DataFrame(values).to_csv(path, **how)


def as_r_does(path, values):
    frame = pd.DataFrame(values).rename(index=lambda at: str(at + 1), columns=lambda at: f"V{at + 1}")
    frame.to_csv(path, quoting=2)


WRITERS = {
    "spaces": np.savetxt,
    "comment": lambda path, values: np.savetxt(path, values, delimiter=", ", header="a layer"),
    "rows": lambda path, values: np.savetxt(path, np.atleast_2d(values), delimiter="\t", newline="\t\r\n"),
    "header and index": with_pandas(),
    "header": with_pandas(index=False, encoding="utf-8-sig"),
    "index": with_pandas(header=False),
    "decimal commas": with_pandas(sep=";", decimal=","),
    "shape first": lambda path, values: np.savetxt(
        path, values, header=f"{len(values)} {values[0].size}", comments=""
    ),
    "R": as_r_does,
}


def written(arrays, write=np.save, suffix=".npy", folder="net"):
    Path(folder).mkdir(exist_ok=True)
    paths = [f"{folder}/{name}{suffix}" for name in arrays]
    for path, values in zip(paths, arrays.values(), strict=True):
        write(path, values)
    return paths


def loaded(paths, **options):
    return mlp_eval.load_model(paths, activation="tanh", scale="none", **options)


def assert_computes(model, layers=LAYERS):
    found = mlp_eval.predict(model, FEATURES).probabilities
    np.testing.assert_allclose(found, probabilities(layers, FEATURES), atol=1e-9)
    mlp_eval.save_model(model, "back.json", force=True)
    assert np.array_equal(mlp_eval.predict(mlp_eval.load_model("back.json"), FEATURES).probabilities, found)


def without_biases(layers):
    return [(weights, 0) for weights, _ in layers]


@pytest.mark.parametrize("style", WRITERS)
@pytest.mark.parametrize("sizes", [(5, 7, 2, 3), (5, 1, 2), (5, 2, 1, 4)])
def test_text_files_in_each_style(style, sizes):
    layers = random_layers(*sizes, dtype="f8")
    paths = written(named(layers), WRITERS[style], ".csv")
    assert_computes(loaded(paths[::-1]), layers)
    assert_computes(loaded("net"), layers)


def test_flat_matrices_need_their_layout():
    written({name: values.T.ravel() for name, values in named(LAYERS).items()}, np.savetxt, ".txt")
    with pytest.raises(mlp_eval.MissingFacts, match="--layout"):
        loaded("net")
    assert_computes(loaded("net", layout="out-in"))


def test_the_order_of_the_options_decides_only_what_is_open():
    layers = random_layers(5, 5, 5, dtype="f8")
    for names in ("top_w", "low_w"), ("top", "low"):
        paths = written({name: weights for name, (weights, _) in zip(names, layers, strict=True)})
        assert_computes(loaded(paths, layout="in-out"), without_biases(layers))
        assert_computes(loaded(paths[::-1], layout="in-out"), without_biases(layers[::-1]))
    paths = written({"W1": layers[0][0], "W2": layers[1][0]})
    assert_computes(loaded(paths[::-1], layout="in-out"), without_biases(layers))
    with pytest.raises(mlp_eval.MissingFacts, match="--layout"):
        loaded(paths[::-1])


def test_names_of_the_ends_settle_a_folder_without_biases():
    layers = random_layers(5, 7, 3, dtype="f8")
    written({"wih": layers[0][0].T, "who": layers[1][0].T})
    assert_computes(loaded("net"), without_biases(layers))


def test_files_may_hold_a_layer_or_a_list_each():
    written(
        {f"layer{at}": layer for at, layer in enumerate(LAYERS)},
        lambda path, layer: np.savez(path, W=layer[0], b=layer[1]),
        ".npz",
    )
    assert_computes(loaded("net"))
    lists = dict(zip(("weights", "biases"), zip(*LAYERS, strict=True), strict=True))
    paths = written(lists, lambda path, arrays: Path(path).write_bytes(pickle.dumps(arrays)), ".pkl", "lists")
    assert_computes(loaded(paths))
    assert_computes(loaded("lists"))


def clutter():
    table = np.column_stack([LABELS, FEATURES])
    np.savetxt("net/flowers.csv", table, delimiter=",")
    pd.DataFrame(table, columns=list("uvwxyz")).to_csv("net/named.csv")
    Path("net/mnist.pkl").write_bytes(pickle.dumps([(FEATURES, LABELS)] * 3))
    np.savez("net/digits.npz", x=FEATURES, y=LABELS)
    written({"X_test": FEATURES, "losses": np.linspace(1, 0, 7), "misc": np.full((9, 9), 0.5)})
    Path("net/weights.py").write_text("1,2\n")
    Path("net/weights_notes.txt").write_text("Trained for\n10 epochs\n")
    Path("net/b1.png").write_bytes(b"\x89PNG")
    Path("net/old").mkdir()


def test_a_folder_may_hold_much_else():
    written(named(LAYERS))
    written(named(LAYERS), lambda path, values: np.savetxt(path, values, "%.6f"), ".txt")
    clutter()
    assert_computes(loaded("net"))


@pytest.mark.parametrize(
    ("name", "content"),
    [("output.csv", "0.5,0.1\n0.2,0.3\n0.1,0.1\n"), ("W4.csv", "0.5,0.1\n0.2\n"), ("last_weights.csv", "")],
)
def test_no_possible_layer_is_dropped(name, content):
    paths = written(named(LAYERS))
    Path("net", name).write_text(content)
    for given in "net", [*paths, f"net/{name}"]:
        with pytest.raises(mlp_eval.FileError, match=name):
            loaded(given)


def test_statistics_in_a_folder_leave_the_scaling_open():
    written(named(LAYERS) | {"mean": FEATURES[0], "std": FEATURES[1]})
    assert "mean" in mlp_eval.load_model("net", activation="tanh").question("scale").hint


def test_two_nameless_files_may_be_one_layer_or_two():
    with pytest.raises(mlp_eval.FileError, match="may be a bias"):
        loaded(written({"layer1": LAYERS[0][0], "layer2": np.full((7, 1), 0.5)}))


def test_a_bias_that_was_not_named_is_not_taken_for_zero():
    for name, values in named(LAYERS).items():
        np.save(f"{name}.npy", values)
    with pytest.raises(mlp_eval.UsageError, match=r"b2\.npy fits a layer"):
        mlp_eval.load_model([f"{name}.npy" for name in named(LAYERS) if name != "b2"], activation="tanh")


def test_a_folder_with_one_model_is_that_file(cli):
    Path("net").mkdir()
    clutter()
    np.savez("net/first.npz", **named(LAYERS))
    Path("net/config.json").write_text(json.dumps({"activation": "tanh", "class_names": ["a", "b", "c"]}))
    model = loaded("net")
    assert (Path(model.source), model.class_names) == (Path("net/first.npz"), ("a", "b", "c"))
    cli("convert-weights net --activation relu").fails(2, "records tanh")
    cli("convert-weights net -o net/config.json --force", STATED).fails(2, "in use")
    np.savez("net/second.npz", W1=LAYERS[0][0], W2=LAYERS[1][0])
    cli("convert-weights net", STATED).fails(2, "first.npz, second.npz")
    cli("evaluate --weights net/first.npz --weights net/second.npz").fails(2, "compare")


def test_each_command_takes_several_files_and_spares_them(cli):
    paths = written(named(LAYERS), np.savetxt, ".csv")
    np.savez("data.npz", x=FEATURES, y=LABELS)
    assert cli("convert-weights", paths, STATED).code == 0
    assert_computes(mlp_eval.load_model("weights.json"))
    result = cli("compare net weights.json --data data.npz --format json", STATED).json
    assert result["a"]["log_loss"] == result["b"]["log_loss"]
    for weights in "--weights net", [f"--weights={path}" for path in paths]:
        cli("evaluate --data data.npz --predictions net/b2.csv", weights, STATED).fails(2, "in use")
        assert cli("evaluate --data data.npz --predictions net/out.csv", weights, STATED).code == 0
    Path("net.py").write_text("")
    cli("compare net weights.json --code net.py:Net --report net.py").fails(2, "in use")


CODE = """
from torch import nn
model = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 3))
"""


def test_compare_gives_the_code_to_the_models_that_it_fits(cli):
    def state_dict(path, names, layers):
        pairs = zip(names, layers, strict=True)
        tensors = {
            f"{name}.{role}": part.T
            for name, layer in pairs
            for role, part in zip(("weight", "bias"), layer, strict=True)
        }
        Path(path).write_bytes(pickle.dumps(tensors))

    layers = random_layers(5, 7, 3, dtype="f8")
    state_dict("fits.pt", "02", layers)
    state_dict("other.pt", ("fc1", "fc2", "fc3"), LAYERS)
    np.savez("arrays.npz", **named(layers))
    np.savez("data.npz", x=FEATURES, y=LABELS)
    Path("net.py").write_text(CODE)
    rest = "--code net.py --data data.npz --scale none --format json"
    result = cli("compare fits.pt arrays.npz --activation tanh", rest).json
    assert result["a"]["log_loss"] == pytest.approx(result["b"]["log_loss"])
    assert cli("compare fits.pt other.pt --activation tanh", rest).code == 0
    cli("compare fits.pt other.pt", rest).fails(1, "other.pt")
    cli("compare arrays.npz other.pt --activation tanh", rest).fails(2, "--code")

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import layers_of, named, random_layers

import mlp_eval
from mlp_eval.weights import json_file
from mlp_eval.weights.choices import Choices

# Format 1 as it was released. Later releases must go on reading this very text.
FORMAT_1 = """{
"mlp_eval": {"format": 1, "activations": ["leaky-relu:0.5", "identity"], "output": "sigmoid",
  "batchnorm": "before", "classes": ["3", "7"], "class_names": ["no", "yes"], "feature_names": ["a", "b"],
  "scale": {"name": "/2", "shift": [0.0], "divisor": [2.0], "pixel_range": 255, "columns": null},
  "scaler": {"name": "StandardScaler", "shift": [1.0, 0.0], "divisor": [0.5, 1.0], "pixel_range": null,
    "columns": null}, "input_shape": [2], "prepare": "resize"},
"w1": [[1.0, 0.0], [0.0, 1.0]], "b1": [0.0, 0.0], "w2": [[1.0], [3.0]], "b2": [0.25]
}"""


@pytest.fixture(params=["jiter", "json"])
def either_parser(request, monkeypatch):
    if request.param == "json":
        monkeypatch.setitem(sys.modules, "jiter", None)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("spelling", ["{!r}", "{:.17g}", "{:.40E}"])
def test_any_float_is_parsed_exactly(spelling):
    values = np.random.default_rng(0).integers(0, 2**64, 5000, np.uint64).view(float)
    values = values[np.isfinite(values)]
    text = f"[{','.join(map(spelling.format, values.tolist()))}]"
    assert np.array(json_file.read(text.encode(), "net.json", Choices()), float).tobytes() == values.tobytes()


@pytest.mark.usefixtures("either_parser")
def test_a_repeated_key_must_repeat_its_value():
    assert json_file.read(b'{"b1": [1.5], "b1": [1.5]}', "net.json", Choices()) == {"b1": [1.5]}
    with pytest.raises(mlp_eval.FileError, match="b1 is there twice"):
        json_file.read(b'{"net": {"b1": [1.5], "b1": [2.5]}}', "net.json", Choices())


@pytest.mark.usefixtures("either_parser")
def test_format_1_opens_whole():
    Path("old.json").write_text(FORMAT_1)
    Path("rows.csv").write_text("b,a\n-2,4\n")
    model = mlp_eval.load_model("old.json")
    answer = mlp_eval.predict(model, "rows.csv")
    assert answer.names == ["yes"]
    assert answer.probabilities[0, 1] == pytest.approx(1 / (1 + np.exp(-(2 - 1.5 + 0.25))))
    mlp_eval.save_model(model, "new.json")
    assert json.loads(Path("new.json").read_text()) == json.loads(FORMAT_1)


def test_a_later_format_asks_for_a_later_release(cli):
    Path("new.json").write_text(FORMAT_1.replace('"format": 1', '"format": 3'))
    cli("convert-weights new.json -o out.json").fails(1, "newer")


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_values_round_trip_bit_for_bit(cli, dtype):
    layers = random_layers(3, 4, 2, dtype=dtype)
    layers[0][1][:2] = -0.0, np.finfo(dtype).smallest_subnormal
    Path("net.pkl").write_bytes(pickle.dumps(named(layers)))
    assert cli("convert-weights net.pkl --activation relu").code == 0
    assert list(json.loads(Path("net.json").read_text())) == ["mlp_eval", "w1", "b1", "w2", "b2"]
    computed_in = "f8" if dtype == "f8" else "f4"
    for found, stored in zip(layers_of(mlp_eval.load_model("net.json")), layers, strict=True):
        assert [part.astype(computed_in).tobytes() for part in found] == [
            part.astype(computed_in).tobytes() for part in stored
        ]


def test_only_force_replaces_a_different_file(cli):
    np.savez("net.npz", **named(random_layers(3, 4, 2)))
    assert cli("convert-weights net.npz --activation relu").code == 0
    first = Path("net.json").read_text()
    assert cli("convert-weights net.npz --activation relu").code == 0
    cli("convert-weights net.npz --activation tanh").fails(1, "--force")
    assert Path("net.json").read_text() == first
    assert cli("convert-weights net.npz --plain --force").code == 0
    assert list(json.loads(Path("net.json").read_text())) == ["w1", "b1", "w2", "b2"]
    cli("convert-weights net.npz --plain --force -o net.npz").fails(2, "in use")

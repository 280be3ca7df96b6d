"""A model that TensorFlow.js wrote (see make_tfjs_fixtures.js), and small ones like its converter's."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, logits, probabilities, random_layers
from test_keras import LAYERS, ROWS, layer, predicted, refusal

import mlp_eval
from mlp_eval.graph.executor import run

FOLDER = FIXTURES / "tfjs_layers"
NAMES = ("a/kernel", "a/bias", "b/kernel", "b/bias")


def converted(*, layers=LAYERS, names=NAMES, packing=None, edit=lambda document: None):
    """Each layer is a group, in shards that end in the middle of a value."""
    Path("model").mkdir(exist_ok=True)
    groups = []
    for at, arrays in enumerate(layers):
        content = b"".join(array.astype("<f2" if packing else "<f4").tobytes() for array in arrays)
        shards = {
            f"group{at}-shard{start}.bin": content[start : start + 21] for start in range(0, len(content), 21)
        }
        for name, shard in shards.items():
            Path("model", name).write_bytes(shard)
        common = {"dtype": "float32", **({"quantization": {"dtype": packing}} if packing else {})}
        entries = [
            {"name": names[2 * at + n], "shape": each.shape, **common} for n, each in enumerate(arrays)
        ]
        groups.append({"paths": list(shards), "weights": entries})
    first = layer("Dense", name="a", activation="tanh", batch_input_shape=[None, 4])
    config = {"class_name": "Sequential", "config": {"layers": [first, layer("Dense", name="b")]}}
    document = {
        "modelTopology": {"keras_version": "2.4.0", "model_config": config},
        "weightsManifest": groups,
    }
    edit(document)
    Path("model/model.json").write_text(json.dumps(document))
    return "model/model.json"


def test_a_download_from_the_browser_directly_and_converted():
    oracle = json.loads((FOLDER / "oracle.json").read_text())
    rows = np.array(oracle["rows"])
    found = predicted(FOLDER / "my-model.json", rows)
    np.testing.assert_allclose(found, oracle["outputs"], atol=2e-6)
    mlp_eval.save_model(mlp_eval.load_model(FOLDER / "my-model.json"), "net.json")
    np.testing.assert_array_equal(predicted("net.json", rows), found)


def test_a_second_download_is_not_given_the_weights_of_the_first():
    shutil.copy(FOLDER / "my-model.json", "my-model (1).json")
    for name in "my-model.weights.bin", "my-model.weights (1).bin":
        shutil.copy(FOLDER / "my-model.weights.bin", name)
    assert "my-model.weights (1).bin" in refusal("my-model (1).json")


@pytest.mark.parametrize(
    "names",
    [
        NAMES,
        [f"sequential/{name}" for name in NAMES],
        [f"layers/{folder}/vars/{at}" for folder in ("dense", "dense_1") for at in (0, 1)],
    ],
)
def test_groups_and_shards_under_each_converters_names(names):
    np.testing.assert_allclose(predicted(converted(names=names)), probabilities(LAYERS, ROWS), atol=1e-6)


def test_half_precision_is_read():
    rounded = [[array.astype("f2").astype(float) for array in arrays] for arrays in LAYERS]
    np.testing.assert_allclose(
        predicted(converted(packing="float16")), probabilities(rounded, ROWS), atol=1e-6
    )


def with_shards(*names):
    return {"edit": lambda document: document["weightsManifest"][0].update(paths=names)}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"packing": "uint8"}, "a/kernel is quantised to uint8"),
        ({"packing": "uint16"}, "quantised to uint16"),
        (with_shards("gone.bin"), "gone.bin is missing"),
        (with_shards("../outside.bin"), "outside the model's folder"),
        (with_shards("group0-shard0.bin"), "cut short"),
        (with_shards("group0-shard0.bin", "./group0-shard0.bin"), "one shard twice"),
        ({"names": (*NAMES[:3], "c/bias")}, "no bias in the file"),
        ({"names": (*NAMES[:3], "a/bias")}, "listed twice"),
        ({"layers": [*LAYERS, LAYERS[0]], "names": (*NAMES, "c/kernel", "c/bias")}, "c/kernel has no use"),
        ({"edit": lambda document: document.pop("weightsManifest")}, "without its weights"),
    ],
)
def test_faults_are_named(changes, cause):
    Path("outside.bin").write_bytes(bytes(80))
    assert cause in refusal(converted(**changes))


def test_a_pointer_in_place_of_a_shard_is_named():
    path = converted()
    Path("model/group0-shard0.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in refusal(path)


def test_the_loss_and_the_authors_metadata_count():
    notes = {"trainingConfig": {"loss": "mean_squared_error"}, "userDefinedMetadata": {"mean": [1, 2, 3, 4]}}
    model = mlp_eval.load_model(converted(edit=lambda document: document.update(notes)))
    assert model.task == "least-squares"
    assert model.question("scale")


def with_ml5_metadata(path, outputs, dtype="number"):
    inputs = {name: {"dtype": dtype, "min": -1, "max": 3} for name in "wxyz"}
    meta = {"inputUnits": [4], "outputUnits": 3, "inputs": inputs, "outputs": outputs, "isNormalized": True}
    Path("model/model_meta.json").write_text(json.dumps(meta))
    return path


def test_the_ranges_and_classes_of_ml5_are_applied():
    outputs = {"label": {"dtype": "string", "legend": {"0": [0, 0, 1], "1": [1, 0, 0], "2": [0, 1, 0]}}}
    path = with_ml5_metadata(converted(), outputs)
    model = mlp_eval.load_model(path)
    assert (model.classes, model.feature_names) == (("1", "2", "0"), tuple("wxyz"))
    np.testing.assert_allclose(predicted(path), probabilities(LAYERS, (ROWS + 1) / 4), atol=1e-6)
    assert "type string" in refusal(with_ml5_metadata(path, outputs, dtype="string"))


def test_a_regressor_of_ml5_gives_the_targets_units():
    layers = random_layers(4, 4, 1)
    path = with_ml5_metadata(converted(layers=layers), {"price": {"dtype": "number", "min": 10, "max": 30}})
    model = mlp_eval.load_model(path)
    assert (model.task, model.has_target_units) == ("regression", True)
    np.testing.assert_allclose(run(model.graph, ROWS), logits(layers, (ROWS + 1) / 4) * 20 + 10, rtol=1e-5)

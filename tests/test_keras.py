"""Files that Keras wrote (see make_keras_fixtures.py), and small ones in the same layouts."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import FIXTURES, logits, probabilities, random_layers
from scipy.special import expit

import mlp_eval
from mlp_eval.graph.executor import run

FOLDER = FIXTURES / "keras"
ORACLE = {name: case for path in FOLDER.glob("*.json") for name, case in json.loads(path.read_text()).items()}
UNMERGED_LORA = "keras3_lora.h5"
ROWS = np.random.default_rng(0).normal(size=(5, 4))
LAYERS = random_layers(4, 4, 3)
MOMENTS = {"mean": np.arange(4.0), "variance": np.full(4, 4.0), "count": np.array(9)}


def unpacked(name):
    Path(name).write_bytes(gzip.decompress((FOLDER / f"{name}.gz").read_bytes()))
    return name


def predicted(path, rows=ROWS, **options):
    return mlp_eval.predict(mlp_eval.load_model(path, **{"scale": "none", **options}), rows).probabilities


def refusal(path, **options):
    with pytest.raises(mlp_eval.FileError) as caught:
        mlp_eval.load_model(path, **options)
    assert "damaged" not in str(caught.value)
    return str(caught.value)


def layer(kind, **settings):
    return {"module": "keras.layers", "class_name": kind, "config": {"name": kind.lower(), **settings}}


def write_numbered(target, groups):
    with h5py.File(target, "w") as file:
        for path, arrays in groups.items():
            file.create_group(f"{path}/vars").update({str(at): array for at, array in enumerate(arrays)})
    return target


def write_named(groups, config=None):
    with h5py.File("net.h5", "w") as file:
        file.attrs["layer_names"] = list(groups)
        for name, arrays in groups.items():
            file.create_group(name).update(arrays)
            file[name].attrs["weight_names"] = list(arrays)
        if config:
            file.attrs["model_config"] = json.dumps(config)
    return "net.h5"


def write_zip(config, weights):
    with zipfile.ZipFile("net.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("model.weights.h5", weights)
    return "net.keras"


def dense_groups(layers=LAYERS):
    return {"layers/dense": layers[0], "layers/dense_1": layers[1]}


def named_dense(name, arrays):
    return {name: {f"{name}/kernel:0": arrays[0], f"{name}/bias:0": arrays[1]}}


def network(*, shape=(4,), before=(), first=None, after=(), outputs=3, loss=None, groups=None):
    """A .keras file of two dense layers. `first` changes the settings of the first."""
    entries = [layer("InputLayer", batch_shape=[None, *shape]), *before]
    entries += [layer("Dense", **{"activation": "tanh", **(first or {})}), layer("Dense"), *after]
    config = {"class_name": "Sequential", "config": {"layers": entries}, "compile_config": {"loss": loss}}
    groups = dense_groups(random_layers(4, 4, outputs)) | (groups or {})
    return write_zip(config, write_numbered(io.BytesIO(), groups).getvalue())


def edited(name, edit):
    with zipfile.ZipFile(unpacked(name)) as archive:
        config = json.loads(archive.read("config.json"))
        edit(config)
        return write_zip(config, archive.read("model.weights.h5"))


@pytest.mark.parametrize("name", sorted(ORACLE.keys() - {UNMERGED_LORA}))
def test_the_output_is_that_of_keras(name):
    case = ORACLE[name]
    rows = np.reshape(case["inputs"], (len(case["inputs"]), -1))
    found = predicted(unpacked(name), rows, **case["options"])
    np.testing.assert_allclose(found, case["outputs"], atol=5e-3 if "bfloat16" in name else 2e-6)


def test_a_coarser_type_than_ours_is_reported():
    whole_numbers = network(before=[layer("InputLayer", dtype="int32")])
    assert "int32" in mlp_eval.load_model(whole_numbers).facts["precision"].value
    assert "bfloat16" in mlp_eval.load_model(unpacked("keras3_bfloat16.keras")).facts["precision"].value


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"first": {"gain": 2}}, "gain=2"),
        ({"first": {"quantization_config": {"class_name": "Int8"}}}, "quantization_config"),
        ({"first": {"dtype": {"class_name": "QuantizedDTypePolicy", "config": {"mode": "int8"}}}}, "int8"),
        ({"first": {"activation": "sparsemax"}}, "sparsemax"),
        ({"first": {"activation": layer("PReLU")}}, "PReLU"),
        ({"first": {"activation": {"module": None, "class_name": "function", "config": "relu"}}}, "code"),
        ({"first": {"activation": layer("ReLU") | {"module": "mine"}}}, "code"),
        ({"before": [layer("Dropout", rate=0.5, always=True)]}, "always=True"),
        ({"before": [layer("Dropout") | {"module": None}]}, "code is not in the file"),
        ({"before": [layer("Dropout") | {"module": "keras_extras"}]}, "code is not in the file"),
        ({"before": [layer("Identity", dtype="int32")]}, "int32"),
        ({"first": {"activation": "hard_sigmoid"}}, "version of Keras that is not recorded"),
        ({"before": [layer("TFOpLambda", function="nn.dropout")]}, "nn.dropout"),
        ({"before": [layer("Normalization", axis=0, mean=1, variance=1)]}, "axis 0"),
        ({"before": [layer("Normalization")]}, "before it was built"),
        ({"after": [layer("Softmax", axis=0)]}, "axis 0"),
        ({"after": [layer("Reshape", target_shape=[3, 1]), layer("Softmax")]}, "softmax over parts"),
        ({"shape": (2, 4)}, "not flattened"),
        ({"shape": (8,), "before": [layer("Reshape", target_shape=[2, -1])]}, "not flattened"),
        ({"shape": (2, 2), "before": [layer("Flatten", data_format="channels_first")]}, "channels"),
        ({"shape": (3, 3, 1), "before": [layer("RandomCrop", height=2, width=2)]}, "crops images to 2x2"),
        ({"groups": {"layers/dense_2": LAYERS[1]}}, "layers/dense_2/vars/0 has no use"),
        ({"groups": {"layers/dense/activation": [np.ones(4)]}}, "activation/vars/0 has no use"),
        ({"groups": {"": [np.ones(3)]}}, "vars/0 has no use"),
        ({"groups": {"layers/dense": [*LAYERS[0], np.ones(4)]}}, "3 arrays"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(changes, cause):
    assert cause in refusal(network(**changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"shape": (1, 4)},
        {"shape": (None, 4)},
        {"shape": (1, 2, 2), "before": [layer("Flatten", data_format="channels_first")]},
        {"first": {"batch_input_shape": [None, 9], "kernel_constraint": {"class_name": "MaxNorm"}}},
        {"after": [layer("TFOpLambda", function="nn.softmax")]},
        {"groups": {"optimizer": LAYERS[0], "metrics/mean": [1.0], "layers/dropout/generator": [[1, 2]]}},
    ],
)
def test_what_is_idle_changes_nothing(changes):
    np.testing.assert_allclose(predicted(network(**changes)), probabilities(LAYERS, ROWS), atol=1e-6)


def test_an_unmerged_lora_is_refused():
    assert "lora_kernel_a" in refusal(unpacked(UNMERGED_LORA))


def test_a_model_of_the_authors_with_a_name_of_keras_is_refused():
    path = edited("keras3_functional.keras", lambda config: config.update(module=None))
    assert "code is not in the file" in refusal(path)


@pytest.mark.parametrize("arguments", [{"training": True}, {"mask": [1, 0]}, {"rate": 1}])
@pytest.mark.parametrize("version", ["keras213", "keras3"])
def test_a_calls_arguments_count(version, arguments):
    def edit(config):
        (call,) = config["config"]["layers"][2]["inbound_nodes"]
        (call["kwargs"] if version == "keras3" else call[0][3]).update(arguments)

    message = refusal(edited(f"{version}_functional.keras", edit))
    assert f"drop (Dropout) is called with {next(iter(arguments))}=" in message


def loss_object(kind, **settings):
    return {"class_name": kind, "config": settings}


BINARY_LOGITS = loss_object("BinaryCrossentropy", from_logits=True)


@pytest.mark.parametrize(
    ("loss", "outputs", "output"),
    [
        (BINARY_LOGITS, 1, "sigmoid"),
        (BINARY_LOGITS, 3, "sigmoid"),
        ({"head": BINARY_LOGITS}, 3, "sigmoid"),
        ({"class_name": "function", "config": "sigmoid_cross_entropy_with_logits_v2"}, 1, "sigmoid"),
        ([loss_object("SparseCategoricalCrossentropy", from_logits=True)], 3, "softmax"),
        ("my_loss", 1, None),
        (None, 3, None),
    ],
)
def test_the_loss_records_what_the_outputs_are(loss, outputs, output):
    model = mlp_eval.load_model(network(loss=loss, outputs=outputs))
    assert (model.output, model.task, model.questions) == (output, None, ())


def test_sigmoids_under_binary_cross_entropy_are_applied_once_and_mark_no_task():
    path = network(loss=BINARY_LOGITS, after=[layer("Activation", activation="sigmoid")])
    assert mlp_eval.load_model(path).task is None
    np.testing.assert_array_equal(predicted(path), predicted(network(loss=BINARY_LOGITS)))


@pytest.mark.parametrize("after", [[], [layer("ReLU")]])
@pytest.mark.parametrize("loss", ["mse", "mean_absolute_percentage_error", loss_object("LogCosh"), "poisson"])
def test_one_output_under_a_loss_of_amounts_is_a_regressor(loss, after):
    model = mlp_eval.load_model(network(loss=loss, outputs=1, after=after))
    assert (model.task, model.output, model.questions) == ("regression", None, ())
    assert model.facts["task"].origin.startswith("file: ")


@pytest.mark.parametrize(
    ("outputs", "ending", "task", "output"),
    [
        (1, "sigmoid", "least-squares", "sigmoid"),
        (3, "linear", "least-squares", None),
        (3, "softmax", None, "softmax"),
    ],
)
def test_other_outputs_under_squared_error_may_be_for_classes(outputs, ending, task, output):
    path = network(loss="mse", outputs=outputs, after=[layer("Activation", activation=ending)])
    model = mlp_eval.load_model(path)
    assert (model.task, model.output, model.questions) == (task, output, ())


STRETCH = layer("Rescaling", scale=9.0, offset=50.0)
UNSCALING = layer("Normalization", mean=50.0, variance=81.0, axis=None, invert=True)


@pytest.mark.parametrize(
    ("loss", "after", "ending", "has_target_units"),
    [
        ("mse", [STRETCH], lambda z: z * 9 + 50, True),
        (None, [UNSCALING], lambda z: z * 9 + 50, True),
        (None, [layer("Activation", activation="sigmoid"), STRETCH], lambda z: expit(z) * 9 + 50, True),
        (None, [layer("Activation", activation="exponential")], np.exp, False),
        ("mae", [layer("Squeeze", axis=-1)], lambda z: z, False),
        ("mae", [layer("Reshape", target_shape=[])], lambda z: z, False),
    ],
)
def test_what_follows_the_last_layer_of_a_regressor_is_run(loss, after, ending, has_target_units):
    model = mlp_eval.load_model(network(loss=loss, outputs=1, after=after))
    assert (model.task, model.has_target_units) == ("regression", has_target_units)
    expected = ending(logits(random_layers(4, 4, 1), ROWS))
    np.testing.assert_allclose(run(model.graph, ROWS), expected, rtol=1e-5)


@pytest.mark.parametrize("loss", ["categorical_crossentropy", "my_loss"])
def test_bare_outputs_that_were_not_trained_as_logits_are_asked_about(loss):
    path, expected = network(loss=loss), probabilities(LAYERS, ROWS)
    with pytest.raises(mlp_eval.MissingFacts, match=f"(?s)--output-activation.*{loss}.*--regression"):
        predicted(path)
    np.testing.assert_allclose(predicted(path, output_activation="softmax"), expected, atol=1e-6)
    model = mlp_eval.load_model(path, scale="none")
    assert mlp_eval.evaluate(model, (ROWS, expected.argmax(axis=1))).accuracy == 1


def test_an_option_may_not_contradict_the_file():
    with pytest.raises(mlp_eval.UsageError, match="records tanh"):
        mlp_eval.load_model(network(), activation="relu")


@pytest.mark.parametrize(
    "names", [("{}_W:0", "{}_b:0"), ("param_0", "param_1"), ("{}_1/kernel", "{}_1/bias")]
)
def test_the_names_of_old_releases(names):
    groups = {
        name: {pattern.format(name): array for pattern, array in zip(names, arrays, strict=True)}
        for name, arrays in zip("ab", LAYERS, strict=True)
    }
    first = {"name": "a", "output_dim": 4, "init": "uniform", "W_constraint": None, "activation": "tanh"}
    entries = [{"class_name": "Dense", "config": settings} for settings in (first, {"name": "b"})]
    expected = probabilities(LAYERS, ROWS)
    whole = predicted(write_named(groups, {"class_name": "Sequential", "config": entries}))
    np.testing.assert_allclose(whole, expected, atol=1e-6)
    np.testing.assert_allclose(predicted(write_named(groups), activation="tanh"), expected, atol=1e-6)


FIRST, SECOND = named_dense("dense", LAYERS[0]), named_dense("dense_1", LAYERS[1])


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (FIRST | {"normalization": MOMENTS} | SECOND, "normalization, which scales values inside"),
        (FIRST | {"rescaling": {}} | SECOND, "rescaling, which scales values inside"),
        (FIRST | {"lambda_2": {}} | SECOND, "lambda_2"),
        (FIRST | {"norm": {"norm/gamma:0": np.ones(4), "norm/beta:0": np.ones(4)}}, "norm, with gamma, beta"),
        (named_dense("conv", (np.ones((3, 3, 1, 4)), np.ones(4))) | SECOND, "conv, a convolution"),
        ({"inner": SECOND["dense_1"] | FIRST["dense"]}, "inner lists its layers out of order"),
    ],
)
def test_keras_2_weights_that_cannot_be_followed(groups, cause):
    assert cause in refusal(write_named(groups), activation="tanh")


def test_an_array_outside_the_layers_is_refused():
    with h5py.File(write_named(FIRST | SECOND), "r+") as file:
        file["top_level_model_weights/temperature:0"] = 2.0
    assert "temperature" in refusal("net.h5", activation="tanh")


def test_a_normalization_that_fits_in_two_places_is_asked_about():
    path = write_numbered("net.h5", dense_groups() | {"layers/normalization": MOMENTS.values()})
    with pytest.raises(mlp_eval.MissingFacts, match=r"(?s)--layer-order.*normalization"):
        mlp_eval.load_model(path, activation="tanh")
    first, second, scaler = "layers/dense_0", "layers/dense_1", "layers/normalization_0"
    found = predicted(path, activation="tanh", layer_order=[scaler, first, second])
    np.testing.assert_allclose(found, probabilities(LAYERS, (ROWS - MOMENTS["mean"]) / 2), atol=1e-6)
    assert "inside the network" in refusal(path, activation="tanh", layer_order=[first, scaler, second])
    with pytest.raises(mlp_eval.UsageError, match="each of these once"):
        mlp_eval.load_model(path, activation="tanh", layer_order=[first, second])


@pytest.mark.parametrize("name", ["normalization", "rescaling"])
def test_a_scaling_layer_that_stores_nothing_is_asked_about(name):
    numbered = write_numbered("net.weights.h5", dense_groups() | {f"layers/{name}": []})
    for path in numbered, write_named({name: {}} | FIRST | SECOND):
        with pytest.raises(mlp_eval.MissingFacts, match=f"(?s)--scale.*{name.title()}"):
            predicted(path, activation="tanh", scale=None)


def test_layers_without_weights_are_named_in_the_question():
    path = write_numbered("net.h5", dense_groups() | {"layers/leaky_re_lu": [], "layers/dropout": []})
    with pytest.raises(mlp_eval.MissingFacts, match=r"\sleaky_re_lu\)"):
        mlp_eval.load_model(path)


@pytest.mark.parametrize("path", ["layers/lambda", "layers/random_crop", "layers/mine", "attribute"])
def test_a_foreign_layer_without_weights_is_refused(path):
    with h5py.File(write_numbered("net.h5", dense_groups() | {path: []}), "r+") as file:
        file[f"{path}/vars"].attrs["name"] = "lambda_1"
    assert "is not part of a plain MLP" in refusal("net.h5", activation="tanh")

"""Has Keras write the files in fixtures/keras, with its own outputs beside them as the oracle.

Run it once under TensorFlow 2.13 and once under Keras 3: python tests/make_keras_fixtures.py
The files are gzipped, since HDF5 pads them to ten times their size.
"""

import gzip
import json
import tempfile
from pathlib import Path

import keras
import numpy as np
from keras import layers

FOLDER = Path(__file__).resolve().parent / "fixtures" / "keras"
IS_KERAS_3 = hasattr(keras, "ops")
PREFIX = "keras3" if IS_KERAS_3 else "keras213"
RANDOM = np.random.default_rng(0)
ORACLE = {}


def save(name, model, *suffixes, **options):
    """The options are those that `load_model` needs for the file."""
    for weight in model.weights:
        if "count" not in weight.name:
            low, high = (0.5, 2) if "variance" in weight.name else (-1, 1)
            weight.assign(RANDOM.uniform(low, high, weight.shape).astype("f4"))
    for layer in model._flatten_layers():
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()
    inputs = RANDOM.normal(size=(3, *model.input_shape[1:])).round(2)
    outputs = np.array(model(inputs, training=False), float).round(7)
    for suffix in suffixes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{PREFIX}_{name}{suffix}")
            (model.save_weights if "weights" in suffix else model.save)(str(path))
            (FOLDER / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        ORACLE[path.name] = {"inputs": inputs.tolist(), "outputs": outputs.tolist(), "options": options}


def sequential(*steps, shape=(4,)):
    return keras.Sequential([keras.Input(shape), *steps])


def functional(*steps, shape=(4,)):
    values = source = keras.Input(shape)
    for step in steps:
        values = step(values)
    return keras.Model(source, values)


def hidden(**settings):
    """It is square, so that shapes cannot show a wrong order."""
    return layers.Dense(4, "tanh", **settings)


def last():
    return layers.Dense(3, "softmax")


def in_both_versions():
    inner = [sequential(layers.Dropout(0.5)), sequential(hidden(trainable=False), hidden()), hidden()]
    inner += [functional(hidden(), sequential(layers.BatchNormalization(), hidden()))]
    save("nested", sequential(hidden(), *inner, last()), ".keras", ".h5")
    save("functional", functional(hidden(name="hidden"), layers.Dropout(0.5, name="drop"), last()), ".keras")
    steps = [layers.Normalization(), layers.Dense(5), layers.BatchNormalization(renorm=True), layers.ReLU()]
    renorm = sequential(*steps, last())
    save("renorm", renorm, ".keras", ".h5")
    weights_only = [".weights.h5"] if IS_KERAS_3 else [".weights.h5", "_weights.h5"]
    save("renorm", renorm, *weights_only, activation="relu", batchnorm="before")
    steps = [layers.RandomContrast(0.5), layers.RandomBrightness(0.5), layers.RandomCrop(2, 3)]
    steps += [layers.SpatialDropout2D(0.5), layers.Normalization(axis=(1, 3))]
    steps += [layers.BatchNormalization(axis=2), layers.Flatten(), last()]
    save("images", functional(*steps, shape=(2, 3, 3)), ".keras")
    steps = [hidden(), layers.Normalization(invert=True), layers.Rescaling([2.0, 0.0, 1.0, 3.0], 1.0)]
    save("odd_order", sequential(*steps, last(), layers.Softmax()), ".keras")


def in_keras_3():
    norm = layers.BatchNormalization()
    frozen = sequential(hidden(), norm, last())
    norm.gamma.trainable = False
    save("frozen_gamma", frozen, ".h5")
    steps = [layers.Dense(4, keras.ops.gelu), layers.Dense(4, keras.activations.gelu), layers.Dense(4)]
    steps += [keras.ops.gelu, layers.Dense(4), keras.ops.relu, layers.Dense(3), keras.ops.softmax]
    save("ops", functional(*steps), ".keras", ".h5")
    save("lora", sequential(hidden(lora_rank=2), last()), ".keras", ".h5")
    save("bfloat16", sequential(hidden(dtype="bfloat16"), last()), ".keras", ".h5")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    in_both_versions()
    if IS_KERAS_3:
        in_keras_3()
    lines = [f"{json.dumps(name)}: {json.dumps(case)}" for name, case in ORACLE.items()]
    (FOLDER / f"{PREFIX}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

"""Has Keras write the models with branches in fixtures/keras_graphs, and its own outputs as the oracle.

It needs Keras 3 and tf_keras: python tests/make_keras_graph_fixtures.py
"""

import gzip
import json
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

FOLDER = Path(__file__).resolve().parent / "fixtures" / "keras_graphs"
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(4, 4)).round(2)
ORACLE = {}


def save(name, model, *suffixes):
    model.set_weights([RANDOM.uniform(-1, 1, weight.shape) for weight in model.weights])
    outputs = model.predict(ROWS, verbose=0)
    outputs = outputs if isinstance(outputs, dict) else {"": outputs}
    for suffix in suffixes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name + suffix)
            model.save(str(path))
            (FOLDER / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        ORACLE[path.name] = {part: values.astype(float).round(7).tolist() for part, values in outputs.items()}


def of_layers(api):
    layers = api.layers
    x, inner = api.Input((4,)), api.Input((4,))
    shared = layers.Dense(4, "hard_sigmoid")
    block = api.Model(inner, layers.Add()([inner, layers.Dense(4, "mish")(inner)]))
    chain = api.Sequential([api.Input((4,)), layers.Dense(4, layers.PReLU())])
    a = layers.LayerNormalization(center=False)(shared(shared(x)))
    b = layers.Subtract()([chain(chain(a)), block(block(x))])
    c = layers.ReLU(max_value=0.8, negative_slope=0.3, threshold=0.1)(layers.Dense(4, "softsign")(b))
    merges = [kind()([a, b, c]) for kind in (layers.Multiply, layers.Average, layers.Maximum, layers.Minimum)]
    grid = layers.Concatenate()([layers.Reshape((2, 2))(each) for each in merges])
    flat = layers.UnitNormalization()(layers.Flatten()(layers.PReLU(shared_axes=[1])(grid)))
    heads = [layers.Dense(3, "softmax")(flat) for _ in range(2)]
    return api.Model(x, layers.Average()(heads))


def of_operators(api, concatenate, mean):
    x = api.Input((4,))
    h = api.layers.Dense(4, "tanh")(x / np.array([1, 2, 3, 4], "f4"))
    h = (1 - h) * h[:, 1:2] + 0.5 * x
    h = concatenate([h[:, ::-2], -(h[:, 1:] ** 2)], axis=-1)
    return api.Model(x, api.layers.Dense(3, "softmax")(h - mean(h, axis=-1, keepdims=True)))


def of_two_outputs(api):
    x = api.Input((4,))
    h = api.layers.Dense(4, "tanh")(x)
    model = api.Model(x, {"price": api.layers.Dense(1)(h), "kind": api.layers.Dense(3, "softmax")(h)})
    model.compile(loss={"price": "mse", "kind": "categorical_crossentropy"})
    return model


def new_in_keras_3():
    names = "relu6 hard_silu hard_tanh celu log_sigmoid squareplus soft_shrink hard_shrink tanh_shrink"
    layers, x = keras.layers, keras.Input((4,))
    h = layers.Dense(4)(x)
    parts = [layers.Activation(name)(h) for name in (*names.split(), "sparse_sigmoid")]
    parts += [layers.LayerNormalization(rms_scaling=True)(h), layers.RMSNormalization()(h)]
    parts += [keras.ops.multiply(*keras.ops.split(h, 2, axis=1)), keras.ops.take(h, [3, 0], axis=1)]
    h = layers.Concatenate()(parts)
    return keras.Model(x, layers.Concatenate()([layers.Dense(size, "sigmoid")(h) for size in (1, 2)]))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    save("keras3_layers", of_layers(keras), ".keras", ".h5")
    save("keras2_layers", of_layers(tf_keras), ".keras", ".h5")
    save("keras3_operators", of_operators(keras, keras.ops.concatenate, keras.ops.mean), ".keras", ".h5")
    save("keras2_operators", of_operators(tf_keras, tf.concat, tf.reduce_mean), ".keras", ".h5")
    save("keras3_outputs", of_two_outputs(keras), ".keras")
    save("keras2_outputs", of_two_outputs(tf_keras), ".h5")
    save("keras3_functions", new_in_keras_3(), ".keras")
    # In graph mode, operators are saved as they were up to TensorFlow 2.3.
    with tf.Graph().as_default():
        save("keras2_graph_operators", of_operators(tf_keras, tf.concat, tf.reduce_mean), ".h5")
    (FOLDER / "oracle.json").write_text(json.dumps({"rows": ROWS.tolist(), "outputs": ORACLE}) + "\n")

"""Writes tests/fixtures/tflite: tiny converted models, and what TensorFlow Lite's interpreter gives.

It needs tensorflow, keras and tf_keras.
"""

import json
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

FOLDER = Path(__file__).parent / "fixtures" / "tflite"
RANDOM = np.random.default_rng(0)


def stored(*shape):
    return tf.constant(RANDOM.normal(0, 0.6, shape), tf.float32)


def converter_of_keras(library, shape, body, batch=None):
    rows = library.Input(shape, batch_size=batch)
    model = library.Model(rows, body(library.layers, rows))
    for weight in model.trainable_weights:
        weight.assign(stored(*weight.shape))
    return tf.lite.TFLiteConverter.from_keras_model(model)


def converter_of_function(function, shape, dtype=tf.float32):
    module = tf.Module()
    module.run = tf.function(function, input_signature=[tf.TensorSpec(shape, dtype)])
    return tf.lite.TFLiteConverter.from_concrete_functions([module.run.get_concrete_function()], module)


def activations(layers, x):
    for name in "selu", "mish", "swish", "softplus", "gelu", "softsign", "relu6", "hard_silu", "elu":
        x = layers.Dense(3, activation=name)(x)
    return layers.Dense(3, activation="softmax")(layers.PReLU()(layers.Dense(3)(x)))


def branches(layers, x):
    x = layers.Flatten()(layers.Normalization(mean=[1, -2], variance=[4, 0.5])(x))
    first = layers.Dense(4)(x)
    second = layers.Dense(4, activation="tanh")(layers.LayerNormalization()(layers.ReLU()(first)))
    both = layers.Concatenate()([layers.Add()([first, second]), x[:, 1::2]])
    return layers.Dense(1, activation="sigmoid")(both)


def plain(layers, x):
    return layers.Dense(3, activation="softmax")(layers.Dense(32, activation="relu")(x))


def convolution(layers, x):
    return layers.Dense(2)(layers.Flatten()(layers.Conv2D(1, 2)(x)))


def converters():
    first, second, third = stored(4, 4), stored(4, 3), stored(4, 1)

    def moves(x):
        left, right = tf.split(tf.reshape(x, [tf.shape(x)[0], -1]), [1, 3], axis=1)
        columns = tf.unstack(tf.gather(right, [2, 0, 1], axis=1), axis=1)
        square = tf.reshape(tf.concat([tf.stack(columns[::-1], 1), left], 1), [-1, 2, 2])
        flat = tf.reshape(tf.transpose(square, [0, 2, 1]), [-1, 4])
        return tf.nn.softmax(tf.tanh(flat @ first) / (2 + tf.abs(flat)) @ second)

    def forms(x):
        logits = tf.tanh(x @ first) @ second
        return {"logits": logits, "scores": tf.nn.softmax(logits), "label": tf.argmax(logits, 1)}

    def heads(x):
        hidden = tf.tanh(x @ first)
        return {"kind": tf.nn.softmax(hidden @ second), "price": tf.exp(hidden @ third)}

    half = converter_of_keras(keras, (4,), plain)
    half.optimizations, half.target_spec.supported_types = [tf.lite.Optimize.DEFAULT], [tf.float16]
    quantised = converter_of_keras(keras, (32,), plain)
    quantised.optimizations = [tf.lite.Optimize.DEFAULT]
    flex = converter_of_function(lambda x: tf.math.erf(x @ first) @ second, [None, 4])
    flex.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    return {
        "activations": converter_of_keras(keras, (4,), activations),
        "keras2_branches": converter_of_keras(tf_keras, (3, 2), branches),
        "keras3_branches": converter_of_keras(keras, (3, 2), branches),
        "fixed_batch": converter_of_keras(tf_keras, (3, 2), branches, batch=3),
        "sequence_of_one": converter_of_keras(tf_keras, (1, 4), plain),
        "float16": half,
        "moves": converter_of_function(moves, [None, 2, 2]),
        "bytes": converter_of_function(lambda x: (tf.cast(x, tf.float32) / 255) @ second, [1, 4], tf.uint8),
        "forms": converter_of_function(forms, [None, 4]),
        "heads": converter_of_function(heads, [None, 4]),
        "refused_quantised": quantised,
        "refused_flex": flex,
        "refused_convolution": converter_of_keras(keras, (3, 3, 1), convolution),
        "refused_across_rows": converter_of_function(
            lambda x: (x - tf.reduce_mean(x, 0)) @ second, [None, 4]
        ),
    }


def interpreted(content):
    run = tf.lite.Interpreter(model_content=content).get_signature_runner()
    ((name, details),) = run.get_input_details().items()
    rows = RANDOM.normal(0, 1.5, (3, *details["shape"]))
    rows = (rows.round(2) if details["dtype"] == np.float32 else 40 * abs(rows)).astype(details["dtype"])
    results = [run(**{name: batch}) for batch in rows]
    count = len(rows) * details["shape"][0]
    outputs = {key: np.reshape([each[key] for each in results], (count, -1)).tolist() for key in results[0]}
    return {"rows": rows.reshape(count, -1).astype(float).round(2).tolist(), "outputs": outputs}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    oracle = {}
    for name, converter in converters().items():
        content = converter.convert()
        (FOLDER / f"{name}.tflite").write_bytes(content)
        if not name.startswith("refused"):
            oracle[name] = interpreted(content)
    (FOLDER / "oracle.json").write_text(json.dumps(oracle) + "\n")

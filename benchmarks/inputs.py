"""Writes the benchmarks' inputs, by name: python inputs.py NAME... (into the current folder)."""

import csv
import os
import pickle
import struct
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path

import graphs
import numpy as np

import mlp_eval
from mlp_eval.store import catalogue
from mlp_eval.store.cache import Cache

SIZES = {
    "small": [784, 128, 64, 10],
    "large": [784, 1024, 256, 10],
    "wide": [784, 2048, 2048, 10],
    "many": [512, 512, 1000],
    "narrow": [8, 32, 16, 3],
    "decimals": [30, 64, 32, 5],
}
# How else a table of decimals may be saved, as options of pandas' to_csv.
CSV_FORMS = {
    "csv": {},
    "csv.gz": {"compression": {"method": "gzip", "compresslevel": 1}},
    "quoted.csv": {"quoting": csv.QUOTE_ALL},
    "crlf.csv": {"lineterminator": "\r\n"},
    "commas.csv": {"sep": ";", "decimal": ","},
}


@cache
def mnist():
    images, labels = (Cache().get(entry) for entry in catalogue.dataset_entries("mnist", "test"))
    return np.fromfile(images, np.uint8, offset=16).reshape(-1, 784), np.fromfile(labels, np.uint8, offset=8)


def layers_of(net):
    if net == "book":
        steps = mlp_eval.load_model(Cache().get(catalogue.BOOK_WEIGHTS)).graph.dense_steps
        return [(step.parameters["weights"], step.parameters["bias"]) for step in steps]
    random = np.random.default_rng(0)
    return [
        (
            random.normal(0, inputs**-0.5, (inputs, outputs)).astype("f"),
            random.normal(0, 0.1, outputs).astype("f"),
        )
        for inputs, outputs in pairwise(SIZES[net])
    ]


def people(rows):
    """A census of six numbers and six categories, with gaps in both."""
    import pandas as pd

    random = np.random.default_rng(2)
    table = pd.DataFrame(random.normal(40, 12, (rows, 6)).round(2)).add_prefix("amount")
    for count in 2, 5, 7, 9, 16, 40:
        table[f"one_of_{count}"] = random.choice([f"category {at}" for at in range(count)], rows)
    is_high = table["amount0"] + 10 * (table["one_of_2"] == "category 0") > random.normal(50, 8, rows)
    for column in "amount1", "one_of_9":
        table[column] = table[column].mask(random.random(rows) < 0.05)
    return table.assign(label=np.where(is_high, "high", "low"))


def write_pipeline(path):
    import joblib
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    labels = (table := people(5000)).pop("label")
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    texts = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((numbers, list(table)[:6]), (texts, list(table)[6:]))
    net = MLPClassifier((64, 32), early_stopping=True, random_state=0)
    joblib.dump(make_pipeline(columns, net).fit(table, labels), path)


def write_decimals(path, rows, form):
    import pandas as pd

    features = np.random.default_rng(1).normal(size=(rows, SIZES["decimals"][0])).round(6)
    labels = mlp_eval.predict(mlp_eval.load_model(make("decimals.onnx")), features).predicted
    labels[::10] = 0
    table = pd.DataFrame(features).add_prefix("x").assign(label=labels)
    if form == "parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False, **CSV_FORMS[form])


def write_model(path, net, suffix):
    if net == "people":
        return write_pipeline(path)
    if net == "residual":
        return graphs.write_residual(path, suffix)
    layers = layers_of(net)
    named = {
        f"{role}{at}": part
        for at, layer in enumerate(layers, 1)
        for role, part in zip("Wb", layer, strict=True)
    }
    if suffix == "pkl":
        path.write_bytes(pickle.dumps(named))
    elif suffix == "npz":
        np.savez(path, **named)
    elif suffix == "py":
        steps = ", nn.ReLU(), ".join(f"nn.Linear{weights.shape}" for weights, _ in layers)
        path.write_text(f"{make('residual.py').read_text()}\nmodel = nn.Sequential({steps})\n")
    elif suffix == "mat":
        from scipy.io import savemat

        savemat(path, named, do_compression=True)
    elif suffix in ("npys", "csvs"):
        path.mkdir()
        for name, values in named.items():
            file = path / f"{name}.{suffix[:-1]}"
            np.save(file, values) if suffix == "npys" else np.savetxt(file, values, delimiter=",")
    elif suffix == "tflite":
        graphs.write_tflite(path, layers)
    elif suffix == "json":
        facts = {} if net == "book" else {"activation": "relu"}
        mlp_eval.save_model(mlp_eval.load_model(make(f"{net}.pkl"), **facts), path)
    elif suffix == "onnx":
        write_onnx(path, layers, named, "Sigmoid" if net == "book" else "Relu")
    elif suffix == "joblib":
        import joblib
        from sklearn.neural_network import MLPClassifier

        model = MLPClassifier(SIZES[net][1:-1]).partial_fit(
            np.zeros((10, 784), "f"), range(10), classes=range(10)
        )
        model.coefs_, model.intercepts_ = map(list, zip(*layers, strict=True))
        joblib.dump(model, path)
    elif suffix in ("keras", "h5", "tfjs"):
        import keras

        hidden = [keras.layers.Dense(size, "relu") for size in SIZES[net][1:-1]]
        model = keras.Sequential([keras.Input((784,)), *hidden, keras.layers.Dense(10, "softmax")])
        model.set_weights(list(named.values()))
        graphs.write_tfjs(path, model) if suffix == "tfjs" else model.save(path)
    else:
        import safetensors.torch
        import torch

        state = {}
        for at, (weights, bias) in enumerate(layers):
            state |= {
                f"{2 * at}.weight": torch.tensor(weights.T.copy()),
                f"{2 * at}.bias": torch.tensor(bias),
            }
        (torch.save if suffix == "pth" else safetensors.torch.save_file)(state, path)


def write_onnx(path, layers, named, activation):
    from onnx import TensorProto, helper, numpy_helper, save

    nodes, source = [], "x"
    for at in range(1, len(layers) + 1):
        nodes.append(helper.make_node("Gemm", [source, f"W{at}", f"b{at}"], [f"z{at}"]))
        nodes.append(
            helper.make_node(activation if at < len(layers) else "Softmax", [f"z{at}"], [source := f"a{at}"])
        )
    ends = ("x", len(layers[0][0])), (source, len(layers[-1][1]))
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, size])] for name, size in ends
    )
    tensors = [numpy_helper.from_array(values, name) for name, values in named.items()]
    graph = helper.make_graph(nodes, "mlp", inputs, outputs, tensors)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def write_repeated(path, head, body, times):
    with open(path, "wb") as file:
        file.write(head)
        for _ in range(times):
            file.write(body)


def write_data(path, kind, rows):
    """MNIST's test set, repeated; or random features with the labels that a net gives them."""
    images, labels = mnist()
    times = rows // len(images)
    if kind == "idx":
        path.mkdir()
        write_repeated(path / "images", struct.pack(">4I", 2051, rows, 28, 28), images.tobytes(), times)
        write_repeated(path / "labels", struct.pack(">2I", 2049, rows), labels.tobytes(), times)
    elif kind in ("images.npy", "labels.npy"):
        np.save(path, np.concatenate([images if kind == "images.npy" else labels] * times))
    elif kind == "png":
        from PIL import Image

        for row in range(rows):
            (folder := path / str(labels[row % len(labels)])).mkdir(parents=True, exist_ok=True)
            Image.fromarray(images[row % len(images)].reshape(28, 28)).save(folder / f"{row}.png")
    elif kind == "people.csv":
        people(rows).to_csv(path, index=False)
    elif kind.startswith("decimals."):
        write_decimals(path, rows, kind.removeprefix("decimals."))
    elif kind in ("pixels.csv", "fractions.csv"):
        import pandas as pd

        table = pd.DataFrame(images if kind == "pixels.csv" else images / np.float32(255)).add_prefix("pixel")
        head, body = table.assign(label=labels).to_csv(index=False).encode().split(b"\n", 1)
        write_repeated(path, head + b"\n", body, times)
    else:
        net = kind.split(".")[0]
        features = np.random.default_rng(1).normal(size=(rows, SIZES[net][0])).astype("f")
        labels = mlp_eval.predict(mlp_eval.load_model(make(f"{net}.onnx")), features).predicted
        labels[::10] = 0
        if kind.endswith("npz"):
            np.savez(path, x=features, y=labels)
        else:
            header = ",".join([*(f"x{at}" for at in range(features.shape[1])), "label"])
            np.savetxt(path, np.column_stack([features, labels]), "%.6g", ",", header=header, comments="")


def make(name):
    """`NET.FORMAT` is a model, and `ROWS.KIND` is data."""
    path = Path(name)
    stem, _, kind = name.partition(".")
    if not path.exists():
        write_data(path, kind, int(stem)) if stem.isdecimal() else write_model(path, stem, kind)
    return path


if __name__ == "__main__":
    os.environ["KERAS_BACKEND"] = "torch"
    for wanted in sys.argv[1:]:
        make(wanted)

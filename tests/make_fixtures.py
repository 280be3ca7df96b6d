"""Writes tests/fixtures with the real frameworks, and records their own outputs as the oracle.

Needs the `bench` extra, and: pip install tensorflow-cpu tf_keras tf2onnx skl2onnx onnxscript lightning
Run from the project's folder: python tests/make_fixtures.py [PART...]
With the names of some parts, such as pytorch_wrappers, it leaves the other parts' files as they are.
"""

import json
import pickle
import sys
from collections import OrderedDict
from pathlib import Path
from unittest import mock

import joblib
import keras
import lightning
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import safetensors.torch
import skl2onnx
import tf_keras
import torch
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

FOLDER = Path(__file__).parent / "fixtures"
RANDOM = np.random.default_rng(0)
INPUTS = {
    "table": (RANDOM.normal(size=(12, 6)) * 2).round(2).astype(np.float32),
    "pixels": RANDOM.integers(0, 256, (12, 8, 8)).astype(np.float32),
}
ORACLE = {
    "inputs": {name: values.astype(float).tolist() for name, values in INPUTS.items()},
    "loads": {},
    "refused": {},
}


def record(name, probabilities, inputs="table", **options):
    values = np.asarray(probabilities, float)
    values = np.hstack([1 - values, values]) if values.shape[1] == 1 else values
    ORACLE["loads"][name] = {"inputs": inputs, "options": options, "probabilities": values.round(8).tolist()}


def refused(name, cause):
    ORACLE["refused"][name] = cause
    return FOLDER / name


def record_onnx(name, model, inputs="table", **options):
    for node in model.graph.node:  # these hold stack traces of the export
        del node.metadata_props[:]
        node.doc_string = ""
    external = {"save_as_external_data": True, "location": f"{name}.data", "size_threshold": 100}
    onnx.save(model, FOLDER / name, **(external if "external" in name else {}))
    session = onnxruntime.InferenceSession(FOLDER / name)
    (source,) = session.get_inputs()
    rows = [
        session.run(None, {source.name: row.reshape(1, *source.shape[1:])})[-1][0] for row in INPUTS[inputs]
    ]
    record(name, [list(row.values()) if isinstance(row, dict) else row for row in rows], inputs, **options)


class OutOfOrder(nn.Module):
    """Its layers are defined in another order than they run."""

    def __init__(self):
        super().__init__()
        self.fc1, self.fc3, self.fc2 = nn.Linear(5, 4), nn.Linear(6, 5), nn.Linear(4, 3)

    def forward(self, x):
        return self.fc2(self.fc1(self.fc3(x).tanh()).tanh())


class Wrapper(nn.Module):
    def __init__(self, stack):
        super().__init__()
        self.flatten, self.stack = nn.Flatten(), stack

    def forward(self, x):
        return self.stack(self.flatten(x))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.last = nn.Linear(6, 6), nn.Linear(6, 3)

    def forward(self, x):
        return self.last(x + self.inner(x).relu())


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense1, self.dense2 = keras.layers.Dense(5, "relu"), keras.layers.Dense(5, "relu")
        self.output_layer = keras.layers.Dense(3, "softmax")

    def call(self, x):
        return self.output_layer(self.dense2(self.dense1(x)))


def shaken(module):
    """With batch norms that do something."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(*((0.5, 2) if "running_var" in name else (-1, 1)))
    return module.eval()


def pytorch():
    torch.manual_seed(0)
    x = torch.from_numpy(INPUTS["table"])

    def save(name, saved, module, legacy=False, **options):
        torch.save(saved, FOLDER / name, _use_new_zipfile_serialization=not legacy)
        record(name, module(x.to(next(module.parameters()).dtype)).softmax(1).detach(), **options)

    def plain():
        return shaken(nn.Sequential(nn.Linear(6, 5), nn.ReLU(), nn.Linear(5, 5), nn.ReLU(), nn.Linear(5, 3)))

    net, relu = plain(), {"activation": "relu"}
    save("torch_state.pth", net.state_dict(), net, **relu)
    save("torch_legacy.pth", net.state_dict(), net, legacy=True, **relu)
    strided = {
        key: torch.stack([value, value * 0], -1).t().contiguous().t()[..., 0]
        if value.ndim == 1
        else value.t().contiguous().t()
        for key, value in net.state_dict().items()
    }
    save("torch_strided.pth", strided, net, **relu)
    adam = torch.optim.Adam(net.parameters())
    net(x).sum().backward()
    adam.step()
    prefixed = OrderedDict((f"module.net.{key}", value) for key, value in net.state_dict().items())
    prefixed["criterion.weight"] = torch.ones(3)
    checkpoint = {
        "epoch": 3,
        "state_dict": prefixed,
        "optimizer_states": [adam.state_dict()],
        "loss": torch.tensor(0.1),
        "class_weights": torch.ones(3),
        "config": {"beta": [0.9, 0.99]},
    }
    save("torch_checkpoint.ckpt", checkpoint, net, **relu)
    save(
        "torch_two_models.pth",
        {"model": plain().state_dict(), "ema": net.state_dict()},
        net,
        part="ema",
        **relu,
    )
    (FOLDER / "torch_plain_pickle.pkl").write_bytes(pickle.dumps(net.state_dict()))
    record("torch_plain_pickle.pkl", net(x).softmax(1).detach(), **relu)
    for dtype in torch.float16, torch.bfloat16, torch.float64:
        name, narrow = str(dtype).removeprefix("torch."), plain().to(dtype)
        state = {key: value.clone() for key, value in narrow.state_dict().items()}
        save(f"torch_{name}.pth", state, narrow.double(), **relu)
        safetensors.torch.save_file(state, FOLDER / f"{name}.safetensors")
        record(f"{name}.safetensors", narrow(x.double()).softmax(1).detach(), **relu)
    net = shaken(OutOfOrder())
    save("torch_out_of_order.pth", net.state_dict(), net, activation="tanh")
    save("torch_own_class.pt", net, net, activation="tanh")
    for place in "before", "after":
        hidden = [[nn.BatchNorm1d(5), nn.ELU()][:: 1 if place == "before" else -1] for _ in range(2)]
        net = shaken(
            nn.Sequential(
                nn.BatchNorm1d(6), nn.Linear(6, 5), *hidden[0], nn.Linear(5, 5), *hidden[1], nn.Linear(5, 3)
            )
        )
        save(f"torch_batchnorm_{place}.pth", net.state_dict(), net, activation="elu", batchnorm=place)
    activations = [
        nn.LeakyReLU(0.3),
        nn.ELU(0.7),
        nn.SELU(),
        nn.GELU(),
        nn.GELU("tanh"),
        nn.SiLU(),
        nn.Softplus(),
        nn.Tanh(),
        nn.Sigmoid(),
    ]
    steps = [step for activation in activations for step in (nn.Linear(6, 6), activation)]
    inner = nn.Sequential(nn.Linear(6, 4, bias=False), nn.ReLU(), nn.BatchNorm1d(4, eps=0.1), nn.Dropout())
    net = shaken(nn.Sequential(*steps, inner, nn.Linear(4, 3), nn.LogSoftmax(1)))
    save("torch_sequential.pt", net, net)
    shallow = plain()
    with mock.patch("torch.serialization.get_source_lines_and_file", return_value=(["pass"], 0, "module.py")):
        save(
            "torch_legacy_sequential.pt", shallow, shallow, legacy=True
        )  # without torch's source and its path
    wrapped = Wrapper(plain()).eval()
    save("torch_wrapped.pt", wrapped, wrapped, activation="relu")

    def export(module, example, **how):
        path = FOLDER / "exported.onnx"
        torch.onnx.export(module, (example,), path, input_names=["x"], **how)
        model = onnx.load(path)
        for file in FOLDER.glob("exported.onnx*"):
            file.unlink()
        return model

    net[-1] = nn.Softmax(1)
    old = {"dynamo": False, "dynamic_axes": {"x": {0: "rows"}}}
    record_onnx("torch_opset13.onnx", export(net, x, opset_version=13, **old))
    record_onnx("torch_dynamo_external.onnx", export(net, x[:1], dynamo=True))

    class Normalising(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = shaken(nn.Sequential(nn.Linear(64, 3), nn.Tanh(), nn.Linear(3, 1), nn.Sigmoid()))

        def forward(self, x):
            return self.net(((x / 255 - 0.13) / 0.31).view(x.size(0), -1))

    record_onnx(
        "torch_normalising.onnx", export(Normalising().eval(), torch.ones(2, 1, 8, 8), **old), "pixels"
    )
    convolution = nn.Sequential(nn.Conv1d(1, 1, 3), nn.Flatten(), nn.Linear(4, 3)).eval()
    onnx.save(export(convolution, x[:, None], **old), refused("torch_convolution.onnx", "Conv"))
    torch.save(convolution, refused("torch_convolution.pt", "Conv1d"))
    layer_norm = nn.Sequential(nn.Linear(6, 4), nn.LayerNorm(4), nn.Linear(4, 3))
    torch.save(layer_norm.state_dict(), refused("torch_layer_norm.pth", "1.weight"))
    torch.save(Wrapper(nn.Sequential(Residual(), nn.Linear(3, 3))), refused("torch_own_layer.pt", "Residual"))


class Lit(lightning.LightningModule):
    """With the attributes that such classes usually have."""

    def __init__(self, hidden=5, learning_rate=1e-3, dropout=0.1):
        super().__init__()
        self.save_hyperparameters()
        self.fc1, self.fc2 = nn.Linear(6, hidden), nn.Linear(hidden, 3)
        self.activation, self.criterion = torch.tanh, nn.CrossEntropyLoss(torch.ones(3))
        self.example_input_array, self.classes = torch.ones(1, 6), ["cat", "dog", "owl"]

    def forward(self, x):
        return self.fc2(self.activation(self.fc1(x)))


def pytorch_wrappers():
    torch.manual_seed(0)
    x = torch.from_numpy(INPUTS["table"])

    def save(name, saved, module, **options):
        torch.save(saved, FOLDER / name)
        record(name, module.eval()(x).softmax(1).detach(), **options)

    net = shaken(nn.Sequential(nn.Linear(6, 4), nn.SyncBatchNorm(4), nn.ReLU(), nn.Linear(4, 3)))
    averaged = torch.optim.swa_utils.AveragedModel(nn.DataParallel(net))
    save("torch_averaged.pt", averaged.train(), net)
    net = nn.Sequential(nn.LazyLinear(4), nn.FeatureAlphaDropout(), nn.Tanh(), nn.Linear(4, 3)).eval()
    net(x)
    save("torch_compiled.pt", torch.compile(net, backend="eager"), net)
    state = {name: torch._neg_view(-tensor) for name, tensor in net.state_dict().items()}
    state["0.weight"].note = "a tensor may have attributes"
    counts = {"seen": torch.ones(1, dtype=torch.uint16).expand(5)}
    save("torch_negative_bit.pth", {"model": state, "history": counts}, net, activation="tanh")
    lit = Lit()
    save("torch_lightning.pt", lit, lit, activation="tanh")
    ORACLE["loads"]["torch_lightning.pt"]["classes"] = lit.classes
    torch.save({"weight": torch.ones(3, 6).to(torch.float8_e5m2)}, refused("torch_float8.pth", "float8_e5m2"))


def keras_models(api, prefix):
    layers = api.layers
    api.utils.set_random_seed(0)

    def save(name, model, inputs="table", suffixes=(".keras", ".h5"), **options):
        for layer in model._flatten_layers():
            if isinstance(layer, (layers.Dense, layers.BatchNormalization)):
                values = [RANDOM.uniform(-1, 1, each.shape) for each in layer.get_weights()]
                values[-1] += 1.5 * isinstance(layer, layers.BatchNormalization)
                layer.set_weights(values)
        for suffix in suffixes:
            path = FOLDER / f"{prefix}_{name}{suffix}"
            (model.save_weights if "weights" in suffix else model.save)(str(path))
            record(path.name, model(INPUTS[inputs]), inputs, **options)
        return model

    normalization = layers.Normalization()
    normalization.adapt(INPUTS["table"] * 3 + 1)
    inner = api.Sequential(
        [layers.Dense(4, use_bias=False), layers.BatchNormalization(scale=False), layers.LeakyReLU()]
    )
    steps = [normalization, layers.Dense(5, "gelu"), layers.BatchNormalization(), layers.Dropout(0.5), inner]
    steps += [
        layers.Dense(4, "swish"),
        layers.Dense(4, "selu"),
        layers.Dense(4, "elu"),
        layers.Dense(3),
        layers.Softmax(),
    ]
    save("sequential", api.Sequential([api.Input((6,)), *steps]))
    every = api.Sequential([api.Input((6,)), *steps[1:]])  # tf2onnx leaves a Normalization's values out
    every(INPUTS["table"])
    source = api.Input((8, 8))
    values = layers.Dense(3, "tanh")(layers.Flatten()(layers.Rescaling(1 / 255)(source)))
    functional = save(
        "functional", api.Model(source, layers.Activation("sigmoid")(layers.Dense(1)(values))), "pixels"
    )
    steps = [
        layers.Dense(4),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.Dense(4),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.Dense(3, "softmax"),
    ]
    weights_only = ["_weights.h5" if api is tf_keras else ".weights.h5"]
    save(
        "only",
        api.Sequential([api.Input((6,)), *steps]),
        "table",
        weights_only,
        activation="relu",
        batchnorm="before",
    )
    return ("sequential", every, "table"), ("functional", functional, "pixels")


def tensorflow():
    keras_models(tf_keras, "keras2")
    for name, model, inputs in keras_models(keras, "keras3"):
        if name == "functional":
            (FOLDER / "keras3_pickled.pkl").write_bytes(pickle.dumps(model))
            record("keras3_pickled.pkl", model(INPUTS[inputs]), inputs)
        model.export(FOLDER / f"tf2onnx_{name}.onnx", format="onnx")
        record(f"tf2onnx_{name}.onnx", model(INPUTS[inputs]), inputs)  # onnxruntime lacks tf2onnx's Erfc
    steps = [keras.Input((6,)), keras.layers.Lambda(keras.activations.relu), keras.layers.Dense(3)]
    keras.Sequential(steps).save(refused("keras3_lambda.keras", "Lambda"))
    linear = keras.Sequential([keras.Input((6,)), keras.layers.Dense(1)])
    linear.compile("sgd", "binary_crossentropy")
    linear.save(refused("keras3_no_logit.keras", "logit"))
    linear.compile("sgd", keras.losses.BinaryCrossentropy(from_logits=True))
    linear.save(FOLDER / "keras3_logit.keras")
    record("keras3_logit.keras", keras.ops.sigmoid(linear(INPUTS["table"])))
    own = Subclassed()
    record("keras3_subclassed.weights.h5", own(INPUTS["table"]), activation="relu")
    own.save_weights(FOLDER / "keras3_subclassed.weights.h5")


def scikit_learn():
    train = pd.DataFrame(RANDOM.normal(1, 3, (60, 6)), columns=list("abcdef"))
    rows = pd.DataFrame(INPUTS["table"].astype(float), columns=train.columns)
    cases = {
        "standard": (StandardScaler(), "logistic", np.array(["cat", "dog", "owl"])),
        "minmax": (MinMaxScaler((-1, 1)), "tanh", np.array([3, 7])),
    }
    for name, (scaler, activation, classes) in cases.items():
        net = MLPClassifier([4, 4], activation, solver="lbfgs", max_iter=8, random_state=0)
        pipeline = make_pipeline(scaler, net).fit(
            train, classes[train.to_numpy()[:, : len(classes)].argmax(1)]
        )
        joblib.dump(pipeline, FOLDER / f"sklearn_{name}.joblib", compress=3)
        record(f"sklearn_{name}.joblib", pipeline.predict_proba(rows))
        record_onnx(f"skl2onnx_{name}.onnx", skl2onnx.to_onnx(pipeline, INPUTS["table"][:1]))
        for file in f"sklearn_{name}.joblib", f"skl2onnx_{name}.onnx":
            ORACLE["loads"][file]["classes"] = list(map(str, classes))


def skl2onnx_columns():
    train = np.random.default_rng(1).normal(size=(60, 6)).astype(np.float32)
    net = MLPClassifier([4], solver="lbfgs", max_iter=8, random_state=0)
    net.fit(train, np.where(train[:, 0] > 0, "yes", "no"))
    name = "skl2onnx_columns.onnx"
    onnx.save(skl2onnx.to_onnx(net, train[:1], options={"zipmap": "columns"}), FOLDER / name)
    record(name, net.predict_proba(INPUTS["table"]))
    ORACLE["loads"][name]["classes"] = ["no", "yes"]


if __name__ == "__main__":
    parts = [pytorch, tensorflow, scikit_learn, pytorch_wrappers, skl2onnx_columns]
    if chosen := sys.argv[1:]:
        parts = [{part.__name__: part for part in parts}[name] for name in chosen]
        ORACLE |= json.loads((FOLDER / "oracle.json").read_text())
    else:
        for stale in filter(Path.is_file, FOLDER.glob("*")):
            stale.unlink()
    for part in parts:
        part()
    (FOLDER / "oracle.json").write_text(json.dumps(ORACLE, separators=(",", ":")) + "\n")

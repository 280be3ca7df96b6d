"""Writes tests/fixtures/onnx_graphs: networks that branch, as the exporters spell them, with their outputs.

It needs torch, onnxscript, tensorflow, tf_keras, tf2onnx and onnxruntime.
"""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tf2onnx
import tf_keras
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

FOLDER = Path(__file__).parent / "fixtures" / "onnx_graphs"
FEATURES = np.random.default_rng(0).normal(size=(5, 6)).round(2).astype("f4")


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(parametrizations.weight_norm(nn.Linear(4, 4)), nn.PReLU(4))
        self.block = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 4), nn.GELU(), nn.Linear(4, 4), nn.Mish())
        self.gate, self.last = nn.Linear(4, 8), nn.Linear(6, 3)
        prune.l1_unstructured(self.gate, "weight", 0.3)

    def forward(self, x):
        hidden = self.first(x[:, 2:])
        value, gate = self.gate(hidden + self.block(hidden)).chunk(2, -1)
        return self.last(torch.cat([value * nn.functional.silu(gate), x[:, :2]], 1))


def from_torch():
    torch.manual_seed(0)
    net, rows = Gated().eval(), torch.from_numpy(FEATURES)
    with torch.no_grad():
        for parameter in net.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    old = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
    exports = {
        "torch_opset11": {**old, "opset_version": 11, "do_constant_folding": False},
        "torch_functions": {
            **old,
            "opset_version": 16,
            "export_modules_as_functions": {nn.LayerNorm, nn.GELU},
        },
        "torch_dynamo": {"dynamic_shapes": ({0: "rows"},), "external_data": False, "opset_version": 20},
    }
    for name, settings in exports.items():
        torch.onnx.export(net, (rows,), FOLDER / f"{name}.onnx", **settings)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(FOLDER / "torch_optimised.onnx")
    onnxruntime.InferenceSession(FOLDER / "torch_opset11.onnx", options)
    return dict.fromkeys([*exports, "torch_optimised"], net(rows).tolist())


def from_keras():
    tf_keras.utils.set_random_seed(0)
    layers, source = tf_keras.layers, tf_keras.Input((6,))
    hidden = layers.PReLU()(layers.LayerNormalization()(layers.Dense(4)(source)))
    # With so small an epsilon, Keras does without batch norm's kernel.
    block = layers.LayerNormalization(epsilon=1e-6)(layers.Dense(4, "gelu")(hidden))
    net = tf_keras.Model(source, layers.Dense(3)(layers.Concatenate()([hidden + block, source])))
    random = np.random.default_rng(0)
    net.set_weights([each + 0.3 * random.normal(size=each.shape) for each in net.get_weights()])
    tf2onnx.convert.from_keras(net, opset=13, output_path=str(FOLDER / "tf2onnx.onnx"))
    return {"tf2onnx": net(FEATURES).numpy().tolist()}


def strip_source_paths(path):
    file = onnx.load(path)
    graph = file.graph
    for each in file, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer:
        each.ClearField("doc_string")
        each.ClearField("metadata_props")
    onnx.save(file, path)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    logits = from_torch() | from_keras()
    for name in logits:
        strip_source_paths(FOLDER / f"{name}.onnx")
    (FOLDER / "oracle.json").write_text(json.dumps({"features": FEATURES.tolist(), "logits": logits}))

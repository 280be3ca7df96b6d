"""Writes the benchmarks' models that need more than a list of layers."""

import json
import shutil
from pathlib import Path

import numpy as np


def write_residual(path, suffix):
    if suffix == "py":
        return shutil.copy(Path(__file__).with_name("residual.py"), path)
    if suffix == "keras":
        return residual_in_keras().save(path)
    import torch
    from residual import Residual

    torch.manual_seed(0)
    model, rows = Residual().eval(), torch.zeros(2, 784)
    any_batch = [{0: torch.export.Dim("batch")}]
    if suffix == "pth":
        torch.save(model.state_dict(), path)
    elif suffix == "ts":
        torch.jit.script(model).save(str(path))
    elif suffix == "pt2":
        torch.export.save(torch.export.export(model, (rows,), dynamic_shapes=any_batch), path)
    else:
        whole = torch.nn.Sequential(model, torch.nn.Softmax(1)).eval()
        torch.onnx.export(
            whole, (rows,), path, input_names=["x"], dynamic_shapes=any_batch, external_data=False
        )


def residual_in_keras():
    import keras
    from keras.layers import Dense, LayerNormalization

    x = Dense(128, "relu")(inputs := keras.Input((784,)))
    for _ in range(3):
        x = x + Dense(128)(Dense(256, "gelu")(LayerNormalization()(x)))
    return keras.Model(inputs, Dense(10, "softmax")(x))


def write_tflite(path, layers):
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    buffers, tensors, operators = [schema.BufferT()], [], []

    def tensor(shape, values=None):
        buffers.append(schema.BufferT(data=None if values is None else np.frombuffer(values.tobytes(), "u1")))
        tensors.append(schema.TensorT(shape=list(shape), buffer=len(buffers) - 1, name=f"t{len(tensors)}"))
        return len(tensors) - 1

    def operator(code, inputs, width, options):
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        outputs = [tensor((1, width))]
        operators.append(
            schema.OperatorT(code, inputs, outputs, builtinOptionsType=kind, builtinOptions=options)
        )
        return outputs[0]

    value = tensor((1, 784))
    for weights, bias in layers:
        options = schema.FullyConnectedOptionsT(fusedActivationFunction=int(bias is not layers[-1][1]))
        value = operator(
            0, [value, tensor(weights.T.shape, weights.T), tensor(bias.shape, bias)], len(bias), options
        )
    value = operator(1, [value], 10, schema.SoftmaxOptionsT(beta=1.0))
    kinds = schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.SOFTMAX
    codes = [schema.OperatorCodeT(deprecatedBuiltinCode=kind, builtinCode=kind) for kind in kinds]
    model = schema.ModelT(3, codes, [schema.SubGraphT(tensors, [0], [value], operators)], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def write_tfjs(folder, model):
    """As the converter lays out a Keras model."""
    folder.mkdir()
    arrays = {variable.path.split("/", 1)[1]: np.asarray(variable.numpy()) for variable in model.weights}
    listed = [{"name": name, "shape": values.shape, "dtype": "float32"} for name, values in arrays.items()]
    topology = {"keras_version": "3.0.0", "model_config": json.loads(model.to_json())}
    manifest = [{"paths": ["weights.bin"], "weights": listed}]
    document = {"format": "layers-model", "modelTopology": topology, "weightsManifest": manifest}
    (folder / "model.json").write_text(json.dumps(document))
    (folder / "weights.bin").write_bytes(b"".join(values.tobytes() for values in arrays.values()))

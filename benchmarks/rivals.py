"""What a user would write instead: python rivals.py JOB BATCH_SIZE DATA MODEL...

Each job imports only what it uses. They leave out intervals and calibration, which mlp-eval computes.
"""

import os
import sys

import numpy as np


def read_data(path):
    """The features as they are stored, the labels, and what to divide by."""
    if path == "mnist" or path.endswith(".idx"):
        folder = "10000.idx" if path == "mnist" else path
        images = np.memmap(f"{folder}/images", np.uint8, "r", offset=16).reshape(-1, 784)
        return np.asarray(images), np.fromfile(f"{folder}/labels", np.uint8, offset=8), 255
    if path.endswith(".csv"):
        import pandas as pd

        table = pd.read_csv(path)
        labels = table.pop("label").to_numpy()
        return table.to_numpy(np.float32), labels, 255 if "pixels" in path else 1
    if path.endswith(".npz"):
        with np.load(path) as arrays:
            return arrays["x"], arrays["y"], 1
    from PIL import Image

    files = [
        (label, f"{path}/{label}/{name}")
        for label in os.listdir(path)
        for name in os.listdir(f"{path}/{label}")
    ]
    images = np.array([np.asarray(Image.open(file)).ravel() for _, file in files])
    return images, np.array([int(label) for label, _ in files]), 255


def load(path):
    """A function from features to probabilities, by way of the format's own framework."""
    suffix = path.rpartition(".")[2]
    if suffix == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        return lambda x: session.run(None, {"x": x})[0]
    if suffix == "joblib":
        import joblib

        return joblib.load(path).predict_proba
    if suffix in ("keras", "h5"):
        os.environ["KERAS_BACKEND"] = "torch"
        import keras

        return keras.models.load_model(path, compile=False).predict_on_batch
    if suffix == "tflite":
        return load_tflite(path)
    if suffix == "tfjs":
        return load_tfjs(path)
    if suffix in ("pth", "safetensors", "ts", "pt2"):
        return load_torch(path)
    arrays = list(read_arrays(path).values())

    def forward(x):
        for weights, bias in zip(arrays[:-2:2], arrays[1:-2:2], strict=True):
            x = np.maximum(x @ weights + bias, 0)
        shares = np.exp((logits := x @ arrays[-2] + arrays[-1]) - logits.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)

    return forward


def load_tflite(path):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=os.cpu_count())
    interpreter.resize_tensor_input(0, (1000, 784))
    interpreter.allocate_tensors()
    output = interpreter.get_output_details()[0]["index"]

    def forward(x):
        interpreter.set_tensor(0, x)
        interpreter.invoke()
        return interpreter.get_tensor(output)

    return forward


def load_tfjs(folder):
    import json

    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    with open(f"{folder}/model.json") as file:
        model = keras.models.model_from_json(json.dumps(json.load(file)["modelTopology"]["model_config"]))
    shapes = [variable.shape for variable in model.weights]
    parts = np.split(np.fromfile(f"{folder}/weights.bin", "f"), np.cumsum(list(map(np.prod, shapes))))
    model.set_weights([part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)])
    return model.predict_on_batch


def load_torch(path):
    import torch

    if path.endswith("ts"):
        model = torch.jit.load(path)
    elif path.endswith("pt2"):
        model = torch.export.load(path).module()
    elif path.startswith("residual"):
        from residual import Residual

        (model := Residual().eval()).load_state_dict(torch.load(path))
    else:
        model = load_sequential(path)
    torch.set_grad_enabled(False)
    return lambda x: model(torch.from_numpy(x)).softmax(1).numpy()


def load_sequential(path):
    import torch

    if path.endswith("pth"):
        state = torch.load(path)
    else:
        from safetensors.torch import load_file

        state = load_file(path)
    linears = [torch.nn.Linear(*state[f"{at}.weight"].shape[::-1]) for at in range(0, len(state), 2)]
    model = torch.nn.Sequential(*[step for linear in linears for step in (linear, torch.nn.ReLU())][:-1])
    model.load_state_dict(state)
    return model


def read_arrays(path):
    if path.endswith("json"):
        import json

        with open(path) as file:
            return {key: np.array(value, "f") for key, value in json.load(file).items() if key != "mlp_eval"}
    if path.endswith("mat"):
        from scipy.io import loadmat

        return {key: value for key, value in loadmat(path).items() if not key.startswith("_")}
    if os.path.isdir(path):
        read = np.load if path.endswith("npys") else lambda file: np.loadtxt(file, "f", delimiter=",")
        return {
            name: read(f"{path}/{name}") for name in sorted(os.listdir(path), key=lambda name: name[1::-1])
        }
    return dict(np.load(path, allow_pickle=True))


def batches(model, features, divisor, size):
    for start in range(0, len(features), size):
        batch = features[start : start + size].astype(np.float32)
        if divisor != 1:
            batch /= divisor
        yield model(batch)


def report(labels, probabilities):
    from sklearn import metrics

    predicted = probabilities.argmax(axis=1)
    print(metrics.accuracy_score(labels, predicted))
    print(metrics.log_loss(labels, probabilities, labels=range(probabilities.shape[1])))
    print(metrics.classification_report(labels, predicted, digits=4, zero_division=0))
    print(metrics.confusion_matrix(labels, predicted))


def count_with_polars(data, path, size):
    """The quickest script that we know of. It only counts a confusion matrix."""
    import polars as pl

    marks = {"separator": ";", "decimal_comma": True} if "commas" in data else {}
    table = pl.read_parquet(data) if data.endswith("parquet") else pl.read_csv(data, **marks)
    features, labels = table.drop("label").to_numpy(order="c"), table["label"].to_numpy().astype(int)
    scores = batches(load(path), features, 255 if "pixels" in data else 1, size)
    predicted = np.concatenate([batch.argmax(axis=1) for batch in scores])
    print(np.bincount(labels * 10 + predicted, minlength=100).reshape(10, 10))


def report_on_pipeline(data, path, is_split):
    import joblib
    import pandas as pd

    table, pipeline = pd.read_csv(data), joblib.load(path)
    if is_split:
        from sklearn.model_selection import train_test_split

        table = train_test_split(table, test_size=0.2, random_state=42)[1]
    labels = pd.Categorical(table.pop("label"), pipeline.classes_).codes
    report(labels, pipeline.predict_proba(table))


def main(job, size, data, *paths):
    if job == "polars":
        return count_with_polars(data, paths[0], int(size))
    if job in ("pipeline", "split"):
        return report_on_pipeline(data, paths[0], is_split=job == "split")
    if job == "convert":
        import json

        with open("out.json", "w") as file:
            file.write(json.dumps({key: values.tolist() for key, values in read_arrays(paths[0]).items()}))
        return None
    features, labels, divisor = read_data(data)
    streams = [batches(load(path), features, divisor, int(size)) for path in paths]
    if job == "bare":
        predicted = np.concatenate([batch.argmax(axis=1) for batch in streams[0]])
        print(np.bincount(labels.astype(int) * 10 + predicted).reshape(10, 10))
        return None
    outputs = [np.concatenate(list(stream)) for stream in streams]
    for probabilities in outputs if job != "predict" else ():
        report(labels, probabilities)
    if job in ("predict", "predictions"):
        import pandas as pd

        pd.DataFrame(outputs[0]).assign(prediction=outputs[0].argmax(axis=1)).to_csv("out.csv")
    elif job == "compare":
        from scipy.stats import binomtest

        a, b = (probabilities.argmax(axis=1) == labels for probabilities in outputs)
        print(binomtest(int((a & ~b).sum()), int((a != b).sum())).pvalue)
    elif job == "curves":
        from sklearn import metrics

        for index, scores in enumerate(outputs[0].T):
            print(metrics.auc(*metrics.roc_curve(labels == index, scores)[:2]))
            print(metrics.average_precision_score(labels == index, scores))


if __name__ == "__main__":
    main(*sys.argv[1:])

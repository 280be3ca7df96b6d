"""Good files for the fuzzer. A seed is a file's content, the options to read it with, and perhaps its path.

The path is otherwise `input`. Files that go with a seed are written to the current folder.
"""

import gzip
import io
import json
import pickle
import shutil
import zlib
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import test_book_objects
import test_branching
import test_code_oracle
import test_matlab
import test_several_files
import test_tensorflow
from helpers import FIXTURES, customers, idx_bytes, named, random_layers, saved_model
from PIL import Image
from scipy import sparse
from scipy.io import savemat
from sklearn.preprocessing import LabelEncoder, StandardScaler

import mlp_eval
from mlp_eval.files.content import read_whole

UNSCALED = {"scale": "none"}
STATED = {"activation": "tanh", **UNSCALED}


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def weights_seeds():
    shutil.copy(FIXTURES / "torch_dynamo_external.onnx.data", ".")
    oracle, layers = json.loads((FIXTURES / "oracle.json").read_text()), named(random_layers(3, 2, 2))
    seeds = [((FIXTURES / name).read_bytes(), case["options"]) for name, case in oracle["loads"].items()]
    plain = [pickle.dumps(layers, protocol) for protocol in (0, 2, 5)]
    plain += [
        json.dumps(layers, default=np.ndarray.tolist).encode(),
        written(lambda file: np.savez(file, **layers)),
    ]
    plain += [written(lambda file: joblib.dump(layers, file)), written(lambda file: np.save(file, layers))]
    plain += [
        json.dumps({"weights": [[[1, 2]], [[3], [4]]], "biases": [[1], [2, 3]], "sizes": [2, 1, 2]}).encode()
    ]
    seeds += [(content, {"activation": "relu"}) for content in plain * 2]
    for name in "sklearn_standard.joblib", "keras3_functional.keras":
        model = mlp_eval.load_model(FIXTURES / name, scale="unit")
        for each in (
            model,
            model._replace(graph=model.graph.followed_by("softmax", "again")),
        ):  # formats 1 and 2
            mlp_eval.save_model(each, "native.json", force=True)
            seeds += [(Path("native.json").read_bytes(), {})] * 2
    bundle = {"params": layers, "threshold": 0.3, "features": list("abc"), "classes": ["no", "yes"]}
    seeds += [(pickle.dumps(bundle), {"activation": "relu"})] * 2
    return [*seeds, *[(zlib.decompress((FIXTURES / "sklearn_minmax.joblib").read_bytes()), {})] * 3]


def data_seeds():
    saved_model(random_layers(4, 3), "pets.json", scale="none", class_names="cat,dog,owl")
    features, labels = np.arange(24, dtype=np.uint8).reshape(6, 2, 2), np.arange(6, dtype=np.uint8) % 3
    table = b"a,b,c,d,label\n" + b"".join(b"%d,0.5,-2,7,%d\n" % (row, row % 3) for row in range(6))
    pair = {"x_test": features, "y_test": labels}
    Path("features").write_bytes(idx_bytes(features))
    Path("labels").write_bytes(idx_bytes(labels))
    whole = [table, table.split(b"\n", 1)[1], b"Title\n" + table.replace(b",", b";").replace(b".", b",")]
    whole += [
        table.replace(b",1\n", b',"dog"\n').replace(b",", b"\t"),
        gzip.compress(table),
        pickle.dumps(pair),
    ]
    whole += [written(lambda file: np.savez(file, **pair))]
    arrays = [
        idx_bytes(features),
        *(written(lambda file, x=x: np.save(file, x)) for x in (features, np.asfortranarray(features / 2))),
    ]
    label_files = [
        idx_bytes(labels),
        b"label\n0\n1\n2\n0\n1\ncat\n",
        written(lambda file: np.save(file, np.eye(3)[labels])),
    ]
    image = written(
        lambda file: Image.fromarray(np.eye(9, 9, dtype=np.uint8)[:, :, None].repeat(4, 2) * 255).save(
            file, "PNG"
        )
    )
    return (
        [(content, {"source": "input"}) for content in whole * 2]
        + [(content, {"source": "input", "labels": "labels"}) for content in arrays]
        + [(content, {"source": "features", "labels": "input"}) for content in label_files]
        + [(image, {"source": "input", "prepare": "digit", "image_shape": (2, 2)})]
    )


def pipeline_seeds():
    """Saved preprocessing, as scikit-learn, skl2onnx and mlp-eval write it."""
    seeds = [gzip.decompress(path.read_bytes()) for path in sorted(FIXTURES.glob("skl2onnx/*.onnx.gz"))]
    for path in sorted(FIXTURES.glob("scikit/*.joblib")):
        mlp_eval.save_model(mlp_eval.load_model(path), "native.json", force=True)
        seeds += [read_whole(str(path)), Path("native.json").read_bytes()]
    return [(content, {}) for content in seeds]


def raw_table_seeds():
    """A model with an encoder and a scaler in files of their own, and its table in each format."""
    table = customers(12)[["city", "sex", "age", "left"]]
    inputs = pd.get_dummies(table.drop(columns="left").assign(sex=table.sex == "male"))
    saved_model(random_layers(inputs.shape[1], 2), "raw.json")
    parts = {"encoders": {"sex": LabelEncoder().fit(table.sex)}, "scaler": StandardScaler().fit(inputs)}
    table.loc[3, "age"] = None
    Path("parts.pkl").write_bytes(pickle.dumps(parts))
    table.to_csv("raw.csv", index=False)
    tables = [Path("raw.csv").read_bytes()] * 4 + [written(table.to_parquet), written(table.to_feather)] * 2
    seeds = [(content, {"source": "input", "parts": "parts.pkl"}) for content in tables * 4]
    seeds.append((written(table.to_excel), {"source": "input", "parts": "parts.pkl"}))  # slow to open
    return seeds + [(pickle.dumps(parts), {"source": "raw.csv", "parts": "input"})] * 16


def each_of(paths, /, **options):
    """A seed for each of the files that are read together."""
    return [(Path(path).read_bytes(), options, str(path)) for path in paths]


def graph_seeds():
    """The formats that hold a network with skips."""
    lite = "activations", "keras2_branches", "moves", "forms", "float16"
    programs = "forms", "decomposed", "images", "release_2_3", "release_2_7", "release_2_8"
    paths = [FIXTURES / f"tflite/{name}.tflite" for name in lite] * 2
    paths += [FIXTURES / f"pytorch/{name}.pt2" for name in programs]
    paths += [path for path in sorted(FIXTURES.glob("keras_graphs/*.gz")) if "outputs" not in path.name]
    paths += sorted(FIXTURES.glob("onnx_graphs/*.onnx")) * 2
    native = test_branching.SKIP, test_branching.SKIP.replace('"output"', '"unit_length": "l2", "output"')
    seeds = [(read_whole(str(path)), UNSCALED) for path in paths]
    return seeds + [(text.encode(), {}) for text in native * 2]


def tfjs_seeds():
    shutil.copytree(FIXTURES / "tfjs_layers", "layers", ignore=shutil.ignore_patterns("oracle.json"))
    test_tensorflow.graph_model(
        test_tensorflow.FIRST,
        ("LeakyRelu", "1", {"alpha": 0.5}),
        ("AddV2", "x", "2"),
        ("Mean", "3", [1], {"keep_dims": True}),
        ("Sub", "3", "4"),
        ("ConcatV2", "5", "2", 1),
        ("Slice", "6", [0, 2], [-1, 4]),
        ("Reshape", "7", [-1, 4]),
        ("MatMul", "8", test_tensorflow.W2.T, {"transpose_b": True}),
        ("Softmax", "9"),
    )
    Path("graph").mkdir()
    pairs = [
        ["layers/my-model.json", "layers/my-model.weights.bin"],
        [shutil.move(name, "graph") for name in ("model.json", "shard.bin")],
    ]
    return [seed for model, shard in pairs for seed in each_of([model] * 4 + [shard], path=model, **UNSCALED)]


def programs():
    """For each generated program, a folder with its sources and its saved models; and its options."""
    folder = FIXTURES / "code"
    for name, case in json.loads((folder / "cases.json").read_text()).items():
        if case["outputs_are"] == "refused":
            continue
        Path(name).mkdir(exist_ok=True)
        for form in case["weights"]:
            Path(name, form).write_bytes(test_code_oracle.weights_in(folder)[f"{name}/{form}"])
        for path, source in case["sources"].items():
            Path(name, path).write_text(source)
        yield Path(name), case, {"code": [f"{name}/{each}" for each in case["code"]], **UNSCALED}


def code_seeds():
    seeds = []
    for folder, case, options in programs():
        sources = [folder / name for name in case["sources"]]
        for form in "state.pth", "module.pt":
            if form in case["weights"] and form not in case["may_be_refused"]:
                seeds += each_of(sources, path=str(folder / form), **options)
    return seeds


def module_seeds():
    """TorchScript, and pickled modules with their code."""
    seeds = []
    for folder, case, options in programs():
        for form, stated in {"scripted.pt": UNSCALED, "traced.pt": UNSCALED, "module.pt": options}.items():
            if form in case["weights"] and form not in case["may_be_refused"]:
                seeds.append(((folder / form).read_bytes(), stated))
    return seeds


def learner_seeds():
    """The book's objects, and weights in several files."""
    nets = test_book_objects.network(), test_book_objects.network("sigmoid", 0.2, has_norms=True)
    seeds = [(pickle.dumps(net, protocol), UNSCALED) for net in nets for protocol in (2, 4)] * 6
    styles = [(write, ".csv") for write in test_several_files.WRITERS.values()] + [(np.save, ".npy")]
    for at, (write, suffix) in enumerate(styles):
        paths = test_several_files.written(named(random_layers(3, 4, 2)), write, suffix, f"net{at}")
        seeds += each_of(paths, path=paths, **STATED) + each_of(paths, path=f"net{at}", **STATED)
    return seeds


def matlab_files(flat, *others):
    """Only variables that are all matrices are written in every format."""
    contents = []
    for save in test_matlab.save_hdf5, test_matlab.save_octave:
        save("seed.mat", flat)
        contents.append(Path("seed.mat").read_bytes())
    for variables in flat, *others:
        for is_packed in False, False, True:
            savemat("seed.mat", variables, do_compression=is_packed)
            # The header's time would change the mutations from run to run.
            contents.append(b"MATLAB 5.0 MAT-file".ljust(116) + Path("seed.mat").read_bytes()[116:])
    return contents


def matlab_weights_seeds():
    weights, biases = zip(*random_layers(3, 4, 2), strict=True)
    thetas = {f"Theta{at + 1}": np.column_stack([biases[at], weights[at].T]) for at in range(2)}
    cells = {"net": {"W": test_matlab.cell(weights), "b": test_matlab.cell(biases), "act": "tanh"}}
    structs = np.empty(2, [("W", object), ("b", object)])
    structs["W"], structs["b"] = test_matlab.cell(map(sparse.csc_matrix, weights)), test_matlab.cell(biases)
    return [(content, STATED) for content in matlab_files(thetas, cells, {"layers": structs, "lambda": 0.1})]


def matlab_data_seeds():
    saved_model(random_layers(4, 3), "pets.json", scale="none", class_names="cat,dog,owl")
    features, labels = np.arange(24.0).reshape(6, 4), np.arange(6) % 3
    names = np.array(["cat", "dog", "owl"])[labels]
    contents = matlab_files(
        {"X": features, "y": labels[:, None]},
        {"set": {"inputs": features.T, "targets": np.eye(3, dtype=bool)[labels].T}},
        {"X": sparse.csc_matrix(features), "y": names},
        {"X": features.astype(np.uint8), "y": names.astype(object)},
    )
    seeds = [(content, {"source": "input"}) for content in contents]
    return seeds + [(content, {"source": "input", "labels": "input"}) for content in contents[:5]]

"""Mutates good files, and checks that each gives a result or a clear error: python tests/fuzz.py COUNT [SEED]

Zip members and Keras configs are mutated inside their containers, so that the changes reach our parsers.
"""

import faulthandler
import gzip
import io
import json
import os
import pickle
import random
import re
import shutil
import sys
import tempfile
import traceback
import warnings
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import h5py
import joblib
import numpy as np
import pandas as pd
from helpers import FIXTURES, customers, idx_bytes, named, random_layers, saved_model
from PIL import Image
from sklearn.preprocessing import LabelEncoder, StandardScaler

import mlp_eval
from mlp_eval.cli.evaluate import sections_of
from mlp_eval.files.content import read_whole
from mlp_eval.report import text

TOKENS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"NaN",
    b"null",
    b"true",
    b'""',
    b'"x"',
    b"[]",
    b"{}",
    b"[[]]",
    b"99999999999",
]
TOKENS += [b",", b";", b"\t", b"\n", b'"', b" ", b"\0", b"\xff\xff\xff\x7f", b"label", b"1,5", "お".encode()]
ATOM = rb'-?\d+(\.\d+)?|"[^"\n]{0,30}"|true|false|null'


def mutate(content, choice):
    content = bytearray(content)
    for _ in range(choice.choice([1, 1, 1, 2, 4])):
        at, kind = choice.randrange(len(content) + 1), choice.random()
        atoms = list(re.finditer(ATOM, bytes(content))) if content[:1] in b"{[" and kind < 0.8 else []
        if atoms:
            atom = choice.choice(atoms)
            content[atom.start() : atom.end()] = choice.choice([*TOKENS[1:13], choice.choice(atoms)[0]])
        elif kind < 0.35:
            content[at : at + 1] = [choice.randrange(256)]
        elif kind < 0.6 and at < len(content):
            content[at] ^= 1 << choice.randrange(8)
        elif kind < 0.85:
            content[at : at + choice.choice([0, 1, 4])] = choice.choice(TOKENS)
        elif kind < 0.96:
            start = choice.randrange(len(content) + 1)
            content[at : at + choice.choice([0, 20])] = content[start : start + choice.randrange(40)]
        else:
            del content[at:]
    return bytes(content)


def mutate_file(content, choice):
    file = io.BytesIO(content)
    if content.startswith(b"\x89HDF"):  # the container is h5py's to parse
        with h5py.File(file, "r+") as store:
            if "model_config" in store.attrs:
                config = mutate(store.attrs["model_config"].encode(), choice)
                store.attrs["model_config"] = config.replace(b"\0", b"").decode(errors="replace")
            else:
                names = []
                store.visit(names.append)
                del store[name := choice.choice(names)]
                store[name] = np.ones(choice.choices(range(6), k=choice.randrange(4)))
        return file.getvalue()
    if content.startswith(b"PK") and (b"config.json" in content or choice.random() < 0.9):
        changed = io.BytesIO()
        with zipfile.ZipFile(file) as archive, zipfile.ZipFile(changed, "w") as output:
            names = archive.namelist()
            target = choice.choice(
                [name for name in names if name.endswith((".pkl", "config.json", "sheet1.xml"))] or names
            )
            for name in names:
                output.writestr(
                    name, mutate(archive.read(name), choice) if name == target else archive.read(name)
                )
        return changed.getvalue()
    return mutate(content, choice)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def weights_seeds():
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


def use_weights(options):
    model = mlp_eval.load_model("input", **options)
    mlp_eval.save_model(model, os.devnull)
    categories = model.preprocessing.categories if model.preprocessing else {}
    features = np.ones((2, model.input_width), object if categories else float)
    for at, each in categories.items():
        features[:, at] = (*each.names, "")[0]
    outputs = model.sizes[-1] if model.task == "regression" else model.class_count
    return mlp_eval.evaluate(model, (features, np.eye(2, outputs)))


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


def use_raw_table(options):
    model = mlp_eval.load_model("raw.json", preprocess=options["parts"], fill="median")
    return mlp_eval.evaluate(model, mlp_eval.load_data(options["source"], label_column="left"))


def fuzz(count, seed):
    """Works in the current folder. Returns the tally of outcomes, and the inputs that had any other."""
    choice, outcomes, failures = random.Random(seed), Counter(), []
    model = saved_model(random_layers(4, 3), scale="none", class_names="cat,dog,owl")
    shutil.copy(FIXTURES / "torch_dynamo_external.onnx.data", ".")

    def use_data(options):
        data = mlp_eval.load_data(**options)
        return mlp_eval.predict(model, data) if "prepare" in options else mlp_eval.evaluate(model, data)

    targets = [(use_weights, weights_seeds()), (use_data, data_seeds())]
    targets += [(use_weights, pipeline_seeds()), (use_raw_table, raw_table_seeds())]
    for _ in range(count):
        use, seeds = choice.choices(targets, [6, 4, 3, 2])[0]
        content, options = choice.choice(seeds)
        Path("input").write_bytes(content := mutate_file(content, choice))
        faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", DeprecationWarning)  # which users never see
            try:
                if isinstance(result := use(options), mlp_eval.Result):
                    json.dumps(result.to_dict(), allow_nan=False)
                    text.render(sections_of(result))
                outcomes["result"] += 1
            except mlp_eval.MlpEvalError:
                outcomes["clear error"] += 1
            except Exception:
                failures.append((content, traceback.format_exc()))
        failures += [(content, f"{each.filename}:{each.lineno}: {each.message}") for each in raised]
    faulthandler.cancel_dump_traceback_later()
    return outcomes, failures


if __name__ == "__main__":
    os.chdir(folder := tempfile.mkdtemp(prefix="mlp-eval-fuzz-"))
    outcomes, failures = fuzz(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
    for number, (content, report) in enumerate(failures):
        Path(f"failure-{number}").write_bytes(content)
        print(f"{folder}/failure-{number}\n{report}")
    print(dict(outcomes), len(failures), "failures")
    if failures:
        sys.exit(1)
    shutil.rmtree(folder)

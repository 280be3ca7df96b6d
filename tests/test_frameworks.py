"""Files that the real frameworks wrote (see make_fixtures.py), against the frameworks' own outputs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import joblib
import numpy as np
import onnx
import pytest
from helpers import FIXTURES
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import mlp_eval

ORACLE = json.loads((FIXTURES / "oracle.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("name", ORACLE["loads"])
def test_the_frameworks_output_directly_and_converted(name):
    case = ORACLE["loads"][name]
    features = np.array(ORACLE["inputs"][case["inputs"]])
    shutil.copy(FIXTURES / name, "unnamed")  # the content tells the format
    for data in FIXTURES.glob(f"{name}.data"):
        shutil.copy(data, ".")
    model = mlp_eval.load_model("unnamed", **case["options"])
    mlp_eval.save_model(model, "net.json")
    direct, converted = (
        mlp_eval.predict(each, features) for each in (model, mlp_eval.load_model("net.json"))
    )
    np.testing.assert_allclose(direct.probabilities, case["probabilities"], atol=2e-6)
    np.testing.assert_array_equal(direct.probabilities, converted.probabilities)
    assert direct.class_names == converted.class_names == case.get("classes", direct.class_names)


@pytest.mark.parametrize("name", ORACLE["refused"])
def test_what_is_not_an_mlp_is_refused_by_name(cli, name):
    shutil.copy(
        FIXTURES / name, name
    )  # away from the script that made it, which would be offered as its code
    cli("convert-weights --activation relu", name).fails(1, ORACLE["refused"][name])


def test_no_framework_is_imported():
    script = (
        "import json, sys, mlp_eval\n"
        "for name, case in json.load(open('oracle.json'))['loads'].items():\n"
        "    mlp_eval.load_model(name, **case['options'])\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=FIXTURES, text=True).split()
    assert "h5py" in modules
    assert not {"torch", "keras", "tensorflow", "sklearn", "onnxruntime", "joblib", "scipy"} & set(modules)


@pytest.mark.parametrize(
    ("module", "name", "extra"),
    [("h5py", "keras3_sequential.keras", "keras"), ("safetensors", "float16.safetensors", "safetensors")],
)
def test_a_missing_extra_gives_its_command(cli, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    cli("convert-weights", FIXTURES / name).fails(1, f'pip install ".[{extra}]"')


@pytest.mark.parametrize("location", ["../outside.data", "absolute", "link.data"])
def test_onnx_data_outside_the_folder_are_not_read(cli, tmp_path, location):
    name = "torch_dynamo_external.onnx"
    model = onnx.load(FIXTURES / name, load_external_data=False)
    shutil.copy(FIXTURES / f"{name}.data", "outside.data")
    Path("inner").mkdir()
    Path("inner/link.data").symlink_to(tmp_path / "outside.data")
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = str(tmp_path / "outside.data") if location == "absolute" else location
    Path("inner/net.onnx").write_bytes(model.SerializeToString())
    cli("convert-weights inner/net.onnx").fails(1, "outside the model's folder")


@pytest.mark.parametrize("trick", ["link", "storage", "virtual", "huge"])
def test_hdf5_neither_reaches_out_nor_takes_what_a_header_claims(cli, trick):
    with h5py.File("other.h5", "w") as other:
        other["values"] = np.ones((6, 4), "f4")
    with h5py.File("net.h5", "w") as file:
        path = "layers/dense/vars/0"
        if trick == "link":
            file[path] = h5py.ExternalLink("other.h5", "values")
        elif trick == "storage":
            file.create_dataset(path, (6, 4), "f4", external=[("other.h5", 0, 96)])
        elif trick == "virtual":
            layout = h5py.VirtualLayout((6, 4), "f4")
            layout[:] = h5py.VirtualSource("other.h5", "values", (6, 4))
            file.create_virtual_dataset(path, layout)
        else:
            file.create_dataset(path, (100_000, 100_000), "f4", chunks=True)
    cli("convert-weights net.h5").fails(1, "limit" if trick == "huge" else "never")


def training_rows(columns=3):
    random = np.random.default_rng(0)
    features = random.normal(size=(80, columns))
    return features * 5 + 1.7e9, features[:, :3].argmax(axis=1)


def classifier():
    return MLPClassifier([5], solver="lbfgs", max_iter=20, random_state=0)


@pytest.mark.parametrize(
    "scalers",
    [
        [StandardScaler()],
        [MinMaxScaler((-1, 1))],
        [RobustScaler()],
        [StandardScaler(with_std=False), "passthrough", MaxAbsScaler()],
    ],
)
def test_a_scikit_learn_pipeline_keeps_the_digits_of_a_column_far_from_zero(scalers):
    features, labels = training_rows()
    search = GridSearchCV(make_pipeline(*scalers, classifier()), {}, cv=2).fit(features, labels + 1)
    joblib.dump({"model": search, "note": "with labels 1 to 3"}, "net.joblib")
    model = mlp_eval.load_model("net.joblib")
    np.testing.assert_allclose(
        mlp_eval.predict(model, features).probabilities, search.predict_proba(features), atol=1e-5
    )
    assert mlp_eval.evaluate(model, (features, labels + 1)).accuracy == search.score(features, labels + 1)
    renamed = mlp_eval.load_model("net.joblib", class_names="x,y,z")
    assert mlp_eval.evaluate(renamed, (features, labels + 1)).accuracy == search.score(features, labels + 1)
    with pytest.raises(mlp_eval.FileError, match="none of the model's 3 classes: 1, 2, 3"):
        mlp_eval.evaluate(model, (features, labels))


def test_a_scaler_beside_the_model_is_applied():
    features, labels = training_rows()
    pipeline = make_pipeline(StandardScaler(), classifier()).fit(features, labels)
    joblib.dump({"scaler": pipeline[0], "model": pipeline[1]}, "net.joblib")
    assert mlp_eval.evaluate(
        mlp_eval.load_model("net.joblib"), (features, labels)
    ).accuracy == pipeline.score(features, labels)


@pytest.mark.parametrize(
    ("scale", "prepare"),
    [("minmax", MinMaxScaler().fit_transform), ("0.5,0.25", lambda x: (x / 255 - 0.5) * 4)],
)
def test_a_stated_scaling_runs_before_the_models_own(cli, scale, prepare):
    pixels, labels = np.random.default_rng(0).integers(0, 200, (60, 64)), np.arange(60) % 3
    pipeline = make_pipeline(StandardScaler(), classifier()).fit(prepare(pixels), labels)
    joblib.dump(pipeline, "net.joblib")
    model = mlp_eval.load_model("net.joblib", scale=scale, fit_on=pixels if scale == "minmax" else None)
    np.testing.assert_allclose(
        mlp_eval.predict(model, pixels).probabilities, pipeline.predict_proba(prepare(pixels)), atol=1e-6
    )


def test_one_large_count_does_not_make_a_table_pixels():
    counts = np.random.default_rng(0).poisson(0.5, (60, 64))
    joblib.dump(make_pipeline(StandardScaler(), classifier()).fit(counts, np.arange(60) % 3), "net.joblib")
    counts[0, 0] = 130
    found = mlp_eval.predict(mlp_eval.load_model("net.joblib"), counts).probabilities
    np.testing.assert_allclose(found, joblib.load("net.joblib").predict_proba(counts), atol=1e-6)


def test_compare_leaves_a_model_with_its_own_scaler_alone(cli):
    np.savez("data.npz", x=ORACLE["inputs"]["table"], y=np.arange(12) % 3)
    pair = [FIXTURES / "keras3_sequential.keras", FIXTURES / "torch_two_models.pth"]
    result = cli("compare --data data.npz --activation relu --scale /2 --part ema --format json", pair).json
    assert [result[side]["model"]["scale"]["value"] for side in "ab"] == ["Normalization", "/2"]
    assert (
        cli(
            "compare --data data.npz --activation relu --part ema", [FIXTURES / "torch_state.pth", pair[1]]
        ).code
        == 0
    )


@pytest.mark.parametrize("trained_on", [255, 1])
def test_a_scaler_fitted_on_pixels_takes_either_range(trained_on):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 64)).astype(np.uint8)
    seen = pixels / 255 * trained_on
    pipeline = make_pipeline(StandardScaler(), classifier()).fit(seen, np.arange(60) % 3)
    joblib.dump(pipeline, "net.joblib")
    for scale in None, "unit":
        for features in pixels.reshape(-1, 8, 8), pixels.reshape(-1, 8, 8) / 255:
            found = mlp_eval.predict(mlp_eval.load_model("net.joblib", scale=scale), features).probabilities
            np.testing.assert_allclose(found, pipeline.predict_proba(seen), atol=1e-6)
    with pytest.raises(mlp_eval.MissingFacts, match="--pixel-range"):  # flat rows are not known to be pixels
        mlp_eval.predict(mlp_eval.load_model("net.joblib"), pixels / trained_on)

"""The published figures, on the real MNIST and on models as their authors saved them."""

import csv
import json
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import layers_of, peak_megabytes

import mlp_eval

MODELS = (
    "torch_a.pth torch_c.ckpt torch_d.pth torch_e.pth torch_h.pth torch_j.pt keras_a.h5 keras_c.keras "
    "keras_d.weights.h5 onnx_a.onnx st_a.safetensors np_a.npz pickle_a.pkl json_a.json sk_a.p"
)


def load(path):
    return json.loads(Path(path).read_text())


def assert_matches(found, expected):
    if isinstance(expected, dict):
        for key in expected:
            assert_matches(found[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_matches(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-5) if isinstance(expected, float) else expected)


@pytest.mark.parametrize(
    "batch", ["", "--batch-size 1", "--batch-size 128", "--batch-size 3000", "--batch-size 10001"]
)
def test_the_book_on_mnist(cli, shared, batch):
    expected = load(shared / "book/expected.json")
    del expected["compared_with_pickle_a"], expected["correct_on_mnist_label_last_csv"]
    result = cli("evaluate --format json --top-k 3 --curves", batch).json
    assert_matches(result, expected)
    assert result["format"] == 1
    assert result["model"]["layers"] == [784, 50, 100, 10]
    assert result["model"]["scale"] == {"value": "unit", "origin": "known model"}
    assert (result["data"]["source"], result["data"]["split"]) == ("mnist", "test")


def test_the_three_commands(cli, shared):
    assert (
        cli("download --split test").code == cli("convert-weights").code == cli("convert-weights").code == 0
    )
    assert load("sample_weight.json") == load(shared / "book/ruby_port_weights.json")
    report = cli("evaluate --batch-size 100 --offline").out
    assert "9352/10000" in report
    assert report.startswith("Model     sample_weight.json")
    assert max(map(len, report.splitlines())) <= 80
    assert len(report.splitlines()) <= 40


@pytest.mark.parametrize("name", ["ruby_port_weights.json", "upper_case_weights.json"])
def test_readers_conversions_are_the_known_model(shared, name):
    assert (
        mlp_eval.evaluate(mlp_eval.load_model(shared / "book" / name), mlp_eval.load_data()).correct == 9352
    )


@pytest.mark.parametrize(("option", "correct"), [("--scale none", 9207), ("--activation relu", 8415)])
def test_options_overrule_the_table_and_are_stored(cli, shared, option, correct):
    assert cli("evaluate --format json", option).json["correct"] == correct
    cli("convert-weights", option)
    assert cli("evaluate --format json").json["correct"] == correct


def test_the_book_is_known_in_any_container(shared):
    nodes, tensors, source = [], [], "x"
    for at, (weights, bias) in enumerate(layers_of(mlp_eval.load_model())):
        tensors += [
            onnx.numpy_helper.from_array(weights, f"w{at}"),
            onnx.numpy_helper.from_array(bias, f"b{at}"),
        ]
        for op, constants in [("MatMul", [f"w{at}"]), ("Add", [f"b{at}"]), ("Sigmoid", [])][: 2 + (at < 2)]:
            nodes.append(onnx.helper.make_node(op, [source, *constants], [source := f"{op}{at}"]))
    ends = ([onnx.helper.make_tensor_value_info(name, 1, None)] for name in ("x", source))
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "book", *ends, tensors)), "book.onnx")
    assert mlp_eval.evaluate(mlp_eval.load_model("book.onnx"), "mnist").correct == 9352


def test_two_local_files_that_differ_are_asked_about(cli, shared):
    cli("convert-weights")
    weights = {key: np.array(values) for key, values in load("sample_weight.json").items()}
    Path("sample_weight.pkl").write_bytes(pickle.dumps(weights))
    assert cli("evaluate").code == 0
    Path("sample_weight.pkl").write_bytes(pickle.dumps(weights | {"b3": weights["b3"] + 1}))
    cli("evaluate").fails(2, "--weights", "differ")


def test_the_books_convolutional_net_is_refused(cli, shared):
    cli("evaluate --weights", shared / "book/deep_convnet_params.pkl").fails(1, "W1", "convolution")


def test_the_books_pickle_with_crlf_is_refused(cli, shared):
    Path("net.pkl").write_bytes((shared / "mirror/sample_weight.pkl").read_bytes().replace(b"\n", b"\r\n"))
    cli("convert-weights net.pkl").fails(1, "CRLF", "Download it again")


def test_a_cached_run_is_light(cli, shared):
    cli("download --split test")
    cli("convert-weights")
    script = "import sys; from mlp_eval.cli.main import main; main(['evaluate']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "numpy" in modules
    assert not {"requests", "tqdm", "PIL", "jinja2", "h5py"} & set(modules)
    code, _, peak = peak_megabytes("evaluate", "--batch-size", "100")
    assert code == 0
    assert peak < 100  # the benchmark holds it to 60 MB on two cores; each further core adds a little


@pytest.mark.parametrize("name", MODELS.split())
def test_models_from_the_wild(cli, shared, name):
    (entry,) = (each for each in load(shared / "models/manifest.json") if each["file"] == name)
    path, flags = shared / "models" / name, entry["flags"]
    with np.load(shared / "models/predictions.npz") as references:
        expected = references[name].tolist()
    assert cli("convert-weights", path, flags, "-o net.json").code == 0
    for weights in [path, *flags.split()], ["net.json"]:
        result = cli("evaluate --format json --predictions out.csv --weights", weights).json
        assert (result["correct"], result["model"]["layers"]) == (entry["correct"], entry["layers"])
        assert [
            int(row["prediction"]) for row in csv.DictReader(Path("out.csv").read_text().splitlines())
        ] == expected
    refusal = cli("evaluate --weights", path)
    refusal.fails(
        2, *(f"{flag}:" for flag in flags.split()[::2] if flag != "--output-activation"), "log-loss"
    )
    assert cli(shlex.split(refusal.err.splitlines()[-1])[1:]).code == 0


@pytest.mark.parametrize(
    ("name", "flags"), [("keras_2_4_1.keras", ""), ("column_2_2_1.json", "--activation sigmoid")]
)
def test_two_moons(cli, shared, name, flags):
    expected = load(shared / "moons/expected.json")[name]
    by_keras, point = expected.pop("keras_evaluate", None), expected.pop("published_point", None)
    weights = ["--weights", shared / "moons" / name, *flags.split()]
    result = cli("evaluate --format json --report page.html --data", shared / "moons/test.csv", weights).json
    assert_matches(result, expected)
    assert [[result["binary"][key] for key in row] for row in (("tn", "fp"), ("fn", "tp"))] == expected[
        "confusion_matrix"
    ]
    if by_keras:
        assert result["log_loss"] == pytest.approx(by_keras["loss"], abs=1e-6)
    else:
        np.save("point.npy", point["x"])
        (answer,) = cli("predict point.npy --output-activation sigmoid --format json", weights).json
        assert (answer["prediction"], round(answer["probabilities"][1], 4)) == ("0", point["probability"])


def test_pima_stops_until_it_is_told_the_scaling(cli, shared):
    table = shared / "tables/pima.csv"
    command = ["evaluate", "--format", "json", "--weights", shared / "tables/pima.h5", "--data", table]
    cli(command).fails(2, "--scale minmax --fit-on")
    assert cli(command, "--scale minmax --fit-on", table).json["correct"] == 607
    assert cli(command, "--scale none").json["correct"] == 269


def test_the_book_on_a_table_and_on_drawings(cli, shared):
    table = shared / "tables/mnist_label_last.csv"
    Path("bare.csv").write_text(table.read_text().split("\n", 1)[1])
    for path in table, "bare.csv":
        assert cli("evaluate --format json --data", path).json["correct"] == 941
    assert cli("evaluate --format json --data", shared / "drawings").json["correct"] >= 7
    assert cli("evaluate --format json --prepare resize --data", shared / "drawings").json["correct"] == 4


def test_the_book_against_another_net(cli, shared):
    expected = load(shared / "book/expected.json")["compared_with_pickle_a"]
    pair = [shared / "mirror/sample_weight.pkl", shared / "models/pickle_a.pkl"]
    result = cli("compare --activation relu --scale unit --format json", pair).json
    assert (result["a"]["correct"], result["only_a_right"], result["only_b_right"]) == (9352, 180, 82)
    assert result["p_value"] == pytest.approx(expected["p_value"], rel=1e-9)
    cli("compare", pair).fails(2, "pickle_a.pkl", "--activation", "--scale", "convert-weights")


def test_the_mnist_page_is_small(cli, shared):
    assert cli("evaluate --report page.html").code == 0
    assert Path("page.html").stat().st_size < 1_000_000


def test_fashion_mnist_by_name_and_by_folder(cli, shared, fashion):
    cli("convert-weights")
    by_name = cli("evaluate --format json --report page.html --data fashion-mnist --mirror", fashion).json
    by_folder = cli("evaluate --format json --data", fashion).json
    assert by_name["classes"][9]["name"] == "Ankle boot"
    assert by_name["confusion_matrix"] == by_folder["confusion_matrix"]
    assert "no better than" in by_name["notes"][0]
    assert cli("evaluate --format json --split train --data", fashion).json["samples"] == 60_000
    report = cli("evaluate --data fashion-mnist").out
    assert max(map(len, report.splitlines())) <= 80
    assert "9 Ankle boot" in report
    assert (
        "same rows"
        in cli("compare sample_weight.json sample_weight.json --data fashion-mnist --report c.html").out
    )

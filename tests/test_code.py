"""`--code`: which definition counts, where its arguments come from, and what stops the run.

test_code_oracle.py compares the operations themselves with PyTorch.
"""

import json
import pickle
import shlex
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from helpers import random_layers, write_csv
from scipy.special import softmax
from test_pytorch import linear, module, saved

import mlp_eval
from mlp_eval.cli import asking
from mlp_eval.errors import Question
from mlp_eval.files import limits

LAYERS = random_layers(6, 5, 5, 3)
FEATURES = np.random.default_rng(1).normal(size=(200, 6))
FUNCTIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh}
IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
NET = """
class Net(nn.Module):
    def __init__(self, hidden=5, act="relu"):
        super().__init__()
        self.fc1, self.fc2, self.fc3 = nn.Linear(6, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 3)
        self.act = {"relu": nn.ReLU, "tanh": nn.Tanh}[act]()

    def forward(self, x):
        return self.fc3(self.act(self.fc2(self.act(self.fc1(x)))))
"""
STACK = """
class Stack(nn.Module):
    def __init__(self, hidden=(9,), skips=False):
        super().__init__()
        sizes = [6, *hidden, 3]
        for at in range(1, len(sizes)):
            setattr(self, f"fc{at}", nn.Linear(sizes[at - 1], sizes[at]))
        self.sizes, self.skips = sizes, skips

    def forward(self, x):
        for at in range(1, len(self.sizes) - 1):
            h = getattr(self, f"fc{at}")(x).tanh()
            x = x + h if self.skips and self.sizes[at - 1] == self.sizes[at] else h
        return getattr(self, f"fc{len(self.sizes) - 1}")(x)
"""


def forward(*lines):
    """A class with the three layers, whose forward() starts on line 11."""
    head = NET.split("        self.act =")[0] + "\n    def forward(self, x):\n"
    return head + "".join(f"        {line}\n" for line in lines)


def state_dict():
    return {
        f"fc{at}.{role}": values
        for at, (weights, bias) in enumerate(LAYERS, 1)
        for role, values in (("weight", weights.T), ("bias", bias))
    }


def write(source, path="model.py", weights=None):
    Path("net.pth").write_bytes(pickle.dumps(weights or state_dict()))
    Path(path).write_text(IMPORTS + dedent(source))
    return path


def load(source, name="", weights=None, **options):
    return mlp_eval.load_model("net.pth", code=write(source, weights=weights) + name, scale="none", **options)


def expected(activation, has_skip=False):
    (w1, b1), (w2, b2), (w3, b3) = LAYERS
    first = FUNCTIONS[activation](FEATURES @ w1 + b1)
    return softmax((FUNCTIONS[activation](first @ w2 + b2) + has_skip * first) @ w3 + b3, axis=1)


def assert_computes(model, activation, has_skip=False):
    found = mlp_eval.predict(model, FEATURES).probabilities
    np.testing.assert_allclose(found, expected(activation, has_skip), atol=1e-5)


def write_table(activation="tanh", has_skip=False):
    labels = expected(activation, has_skip).argmax(axis=1)
    write_csv(
        "test.csv",
        [[*"abcdef", "label"], *([*row, label] for row, label in zip(FEATURES, labels, strict=True))],
    )


def pasted(outcome):
    return shlex.split(outcome.err.splitlines()[-1])[1:]


def test_a_default_counts_where_nothing_overrides_it():
    assert_computes(load(NET), "relu")


@pytest.mark.parametrize(
    "script",
    [
        'model = Net(act="tanh")',
        'model = Net(5, "tanh").to(device)',
        'def main():\n    Net(act="tanh")',
        'def build(act):\n    return Net(act=act)\nbuild("tanh")',
        'config = {"act": "relu"}\nconfig["act"] = "tanh"\nNet(**config)',
        'if torch.cuda.is_available():\n    model = Net(act="tanh")',
        'if False:\n    model = Net(act="tanh")',
        'for seed in seeds:\n    model = Net(act="tanh")',
        'from functools import partial\nmake = partial(Net, act="tanh")\nmodel = make()',
        'class Trainer:\n    def run(self):\n        self.model = Net(act="tanh")',
        'try:\n    model = torch.load("old.pt")\nexcept OSError:\n    model = Net(act="tanh")',
        "model = Net()\nmodel.act = nn.Tanh()",
        'model = Net(hidden=99, act="tanh")',
        "from dataclasses import dataclass\n@dataclass\nclass C:\n    act: str = 'tanh'\nNet(**vars(C()))",
        'Net(hidden=99)\nNet(hidden=5, act="tanh")',
        'a, b = Net(), Net(act="tanh")\ntorch.save(a, "a.pth")\ntorch.save(b.state_dict(), "x/net.pth")',
    ],
)
def test_the_call_that_builds_the_model_wins_over_the_default(script):
    assert_computes(load(NET + script), "tanh")


@pytest.mark.parametrize(
    "script",
    [
        "Net(act=arguments.act)",
        "Net(**settings())",
        "Net(*settings())",
        'act = "relu"\nif torch.rand(1) > 0.5:\n    act = "tanh"\nNet(act=act)',
        'config = {"act": "relu"}\nconfig.update(settings())\nNet(**config)',
        "MODELS = {'mlp': Net}\nMODELS[arguments.model](act='tanh')",
        "NeuralNetClassifier(Net, module__act='tanh')",
        "print(Net())\nNeuralNetClassifier(Net, module__act='tanh')",
        "(Net if arguments.small else Large)(act='tanh')",
        "getattr(models, arguments.model)(act='tanh')",
        "def run(act='relu'):\n    Net(act=act)\nrun()\npool.submit(run, 'tanh')",
    ],
)
def test_an_activation_that_the_code_leaves_open_is_asked_for(script):
    with pytest.raises(mlp_eval.MissingFacts, match=r"model.py:Net\(act=VALUE\)"):
        load(NET + script)
    assert_computes(load(NET + script, ":Net(act='tanh')"), "tanh")


def test_a_stated_argument_that_is_not_taken_is_an_error():
    with pytest.raises(mlp_eval.UsageError, match="slope"):
        load(NET, ":Net(slope=0.2)")


@pytest.mark.parametrize(
    ("section", "script"),
    [("hyper_parameters", "Net(act='relu')"), ("config", ""), ("args", "Net(act=arguments.act)")],
)
def test_saved_settings_are_the_constructors_arguments(section, script):
    checkpoint = {"state_dict": state_dict(), section: {"act": "tanh", "lr": 0.1}}
    assert_computes(load(NET + script, weights=checkpoint), "tanh")


@pytest.mark.parametrize(
    ("saved_settings", "script"),
    [
        ({"args": {"act": "tanh"}}, "Net(act='relu')"),
        ({"teacher_config": {"act": "relu"}, "student_config": {"act": "tanh"}}, ""),
    ],
)
def test_settings_that_disagree_settle_nothing(saved_settings, script):
    with pytest.raises(mlp_eval.MissingFacts, match="argument act"):
        load(NET + script, weights={"state_dict": state_dict(), **saved_settings})


@pytest.mark.parametrize(
    "checkpoint",
    [{"model": state_dict(), "activation": "tanh"}, state_dict() | {"_metadata": {"": {}, "tanh": {}}}],
)
def test_code_without_the_activation_that_the_weights_name_is_refused(checkpoint):
    with pytest.raises(mlp_eval.FileError, match="has no tanh"):
        load(NET + "Net()\nNet()", weights=checkpoint)


@pytest.mark.parametrize("script", ["", "Stack(config.hidden)", "Stack([7, 7, 7])"])
def test_sizes_and_depth_may_come_from_the_weights(script):
    assert_computes(load(STACK + script), "tanh")


def test_a_size_that_is_a_tensor_comes_from_the_weights():
    assert_computes(load(NET + "Net(torch.ones(2))"), "relu")


def test_a_condition_on_sizes_gets_those_of_the_weights():
    assert_computes(load(STACK + "Stack([8, 4], skips=True)"), "tanh", has_skip=True)


def test_a_switch_that_the_weights_do_not_show_is_not_guessed():
    with pytest.raises(mlp_eval.MissingFacts, match="skips"):
        load(STACK + "Stack([5, 5], arguments.skips)")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (NET.replace("Linear(6, hidden)", "Linear(7, hidden)"), r"fc1.weight has the shape \(\w+, 7\)"),
        (NET.replace("fc3", "head"), "lack its head.weight"),
        (forward("return self.fc3(self.fc1(x))"), "does not use fc2.weight"),
        ("x = 1", "defines no PyTorch model"),
    ],
)
def test_every_tensor_must_be_used_with_its_shape(source, reason):
    with pytest.raises(mlp_eval.FileError, match=reason):
        load(source)


@pytest.mark.parametrize("name", ["Other", "second", "23"])
def test_of_several_that_fit_and_differ_one_is_named(name):
    source = NET + NET.replace("Net", "Other").replace('act="relu"', 'act="tanh"') + "Net()\nsecond = Other()"
    with pytest.raises(mlp_eval.MissingFacts, match=r"model.py:Net or model.py:Other"):
        load(source)
    assert_computes(load(source, f":{name}"), "tanh")


def test_several_that_compute_the_same_are_one():
    other = forward("return self.fc3(self.fc2(F.relu(self.fc1(x))).clamp(min=0)).log_softmax(1)")
    assert_computes(load(NET + other.replace("Net", "Other")), "relu")


@pytest.mark.parametrize(
    ("lines", "expression"),
    [
        (["if h.sum(1) > 0:", "    h = -h"], "h.sum(1) > 0"),
        (["if len(h) > 1:", "    h = h.relu()"], "len(h) > 1"),
        (["h = F.dropout(h)"], "F.dropout(h)"),
        (["h = h - h.mean(0)"], "h.mean(0)"),
        (["h[:, 0] = 0"], "h[:, 0]"),
        (["mystery(h)"], "mystery(h)"),
        (["h.uniform_()"], "h.uniform_()"),
    ],
)
def test_what_cannot_be_followed_is_named_with_its_line(lines, expression):
    with pytest.raises(mlp_eval.FileError) as error:
        load(forward("h = self.fc1(x)", *lines, "return self.fc3(self.fc2(h))"))
    assert f"model.py:12: `{expression}`" in str(error.value)


def test_what_the_model_does_not_depend_on_is_passed_over():
    checks = ["if torch.isnan(x).any():", "    raise ValueError(x)", "self.seen = wandb.log(x.shape)"]
    source = forward(*checks, "return self.fc3(self.fc2(self.fc1(x).tanh()).tanh())")
    assert_computes(load(source + "while True:\n    train(Net())"), "tanh")


def test_filling_a_state_dict_leaves_the_module_as_it_is():
    assert_computes(load(NET + "model = Net()\nmodel.state_dict()[key] = tensor"), "relu")


def test_a_change_in_place_reaches_every_name_of_the_tensor():
    lines = [
        "h = skip = self.fc1(x)",
        "F.relu(h, inplace=True)",
        "return self.fc3(self.fc2(h).relu() + skip)",
    ]
    assert_computes(load(forward(*lines)), "relu", has_skip=True)


def test_a_value_that_changes_after_the_model_is_built_is_not_known():
    source = forward("return self.fc3(self.fc2(self.fc1(x) * GAIN))") + "GAIN = 1\nNet()\nGAIN = 2"
    with pytest.raises(mlp_eval.FileError, match="`GAIN` is given another value"):
        load(source)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("Net(arguments.hidden).fc1.register_forward_hook(lambda layer, given, result: 2 * result)", "hook"),
        ("model = Net()\ntorch.save(model, 'a')\nmodel.act = nn.Tanh()", "after it is saved"),
        ("    def on_epoch_end(self):\n        self.gain *= 0.9", "may have been set"),
        ("model = Net() if arguments.small else None\nmodel.gain = 2", "may change the model"),
        ("F.relu = torch.tanh", "replaces"),
    ],
)
def test_a_change_that_may_or_may_not_have_counted_stops_the_run(script, cause):
    source = NET.replace("[act]()", "[act]()\n        self.gain = 1.0").replace(
        "fc1(x)", "fc1(x * self.gain)"
    )
    with pytest.raises(mlp_eval.FileError, match=cause):
        load(source + script)


def test_a_file_name_picks_no_model_while_another_may_have_it_too():
    script = "torch.save(Net().state_dict(), 'old/net.pth')\ntorch.save(Net(act='tanh').state_dict(), path)"
    with pytest.raises(mlp_eval.MissingFacts, match="several fit"):
        load(NET + script)


def test_one_of_several_outputs_is_picked_by_part():
    source = forward(
        "h = self.fc2(self.fc1(x).tanh()).tanh()", "return {'a': -self.fc3(h), 'b': self.fc3(h)}"
    )
    with pytest.raises(mlp_eval.MissingFacts, match="--part"):
        load(source)
    assert_computes(load(source, part="b"), "tanh")


def test_a_pickled_modules_attributes_win_over_the_constructor():
    children = {f"fc{at}": linear(*layer) for at, layer in enumerate(LAYERS, 1)} | {"act": module("Tanh")}
    path = saved(module("nets.Net", children))
    assert_computes(mlp_eval.load_model(path, code=write(NET), scale="none"), "tanh")


def test_the_authors_own_imports_are_followed():
    write(NET, "layers.py")
    assert_computes(load("from layers import Net\nNet(act='tanh')"), "tanh")


def test_a_notebook_is_read_past_magics_and_broken_cells():
    cells = [
        "%matplotlib inline\n!pip install torch\n" + IMPORTS,
        NET,
        "no Python (",
        "%time Net(act='tanh')",
    ]
    notebook = {"cells": [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]}
    Path(write("", "train.ipynb")).write_text(json.dumps(notebook))
    model = mlp_eval.load_model("net.pth", code="train.ipynb", scale="none")
    assert_computes(model, "tanh")
    assert model.facts["code"] == ("Net, as built at train.ipynb:cell4:1", "train.ipynb:cell2:2")


def test_nothing_of_the_file_is_run():
    effects = [
        "import os, effect",
        "os.mkdir('made')",
        "open('made', 'w')",
        "exec(\"open('made', 'w')\")",
        "__import__('os').mkdir('made')",
        "'{0.__class__}'.format(1).__class__.__base__.__subclasses__()",
        r"pattern = '\d'",
    ]
    Path("effect.py").write_text("open('made', 'w')")
    assert_computes(load(NET + "\n".join(effects)), "relu")
    assert not Path("made").exists()


@pytest.mark.parametrize(
    "script",
    [
        "x = 9 ** 9 ** 9 ** 9",
        "x = [0] * 10**12",
        "x = 'a'\n" + "x = x + x\n" * 60,
        "x = f'{1:999999999999}'",
        "x = torch.ones(10**6, 10**6)",
        "def again():\n    again()\nagain()",
        "while True:\n    pass",
        "def stray():\n    break\nstray()",
    ],
)
def test_a_vast_value_or_an_endless_loop_is_passed_over(script):
    assert_computes(load(NET + script), "relu")


@pytest.mark.parametrize(
    "script", ["x = [1]\n" + "x = [x, x]\n" * 60 + "x == x[:]", "def f():\n    f(); f()\nf()"]
)
def test_the_work_is_bounded(script, monkeypatch):
    monkeypatch.setattr(limits, "CODE_STEPS", 20_000)
    with pytest.raises(mlp_eval.FileError, match="limit of 20,000 steps"):
        load(NET + script)


def test_an_expression_that_nests_too_deeply_is_refused():
    with pytest.raises(mlp_eval.FileError, match="too deeply"):
        load(NET + "x = " + "1+" * 400_000 + "1")


def test_a_file_that_is_no_python_is_named(cli):
    cli("convert-weights net.pth --code", write("class Net(:")).fails(1, "model.py", "line 4 is not valid")


def test_the_report_gives_the_origin(cli):
    write_table()
    result = cli(
        "evaluate --weights net.pth --data test.csv --format json --code", write(NET + "Net(act='tanh')")
    ).json
    assert result["accuracy"] == 1
    assert result["model"]["activation"] == {"value": "tanh", "origin": "model.py:5"}


def test_an_option_may_not_contradict_the_code(cli):
    cli("convert-weights net.pth --activation tanh --code", write(NET)).fails(2, "--activation", "relu")


def test_code_beside_the_model_is_offered_and_not_applied(cli):
    write(NET + "Net(act='tanh')")
    write(NET.replace("fc3", "head"), "another.py")
    write_table()
    asked = cli("evaluate --weights net.pth --data test.csv --format json")
    asked.fails(2, "model.py lies near the model")
    assert cli(pasted(asked)).json["accuracy"] == 1


def test_a_call_in_a_file_nearby_keeps_a_default_from_counting(cli):
    write(NET)
    write("from model import Net\nNet(act='tanh')", "train.py")
    write_table()
    asked = cli("evaluate --weights net.pth --data test.csv --format json --code model.py")
    asked.fails(2, "train.py")
    assert cli(pasted(asked)).json["accuracy"] == 1


@pytest.mark.parametrize(("files", "option"), [(("model.py",), "activation"), ((), "code")])
def test_a_bare_word_at_the_prompt_is_an_activation_only_after_a_declined_offer(monkeypatch, files, option):
    monkeypatch.setattr(asking.click, "confirm", lambda *_, **__: False)
    monkeypatch.setattr(asking.click, "prompt", lambda *_, **__: "tanh")
    assert asking.ask(mlp_eval.MissingFacts("net.pth", [Question("code", "", "", files=files)])) == {
        option: "tanh"
    }


def test_normalize_is_quoted_and_not_applied(cli):
    write_table()
    source = NET + "def loader():\n    return transforms.Normalize((0.25,), (0.75,))"
    asked = cli("evaluate --weights net.pth --data test.csv --code", write(source))
    asked.fails(2, "--scale", "model.py:14 has `transforms.Normalize((0.25,), (0.75,))`")


@pytest.mark.parametrize("place", ["model.py", "train.py"])
def test_predict_does_not_take_a_regressors_outputs_for_logits(cli, place):
    write(NET)
    write(NET + "loss = nn.MSELoss()", place)
    np.save("rows.npy", FEATURES)
    asked = cli("predict rows.npy --weights net.pth --code model.py --scale none")
    asked.fails(2, "a loss for amounts")
    assert pasted(asked)[-1] == "--regression"


def test_the_offer_is_the_file_that_fits_best_anywhere_in_the_project(cli):
    Path("README.md").touch()
    Path("src/nets").mkdir(parents=True)
    write(NET + "Net(hidden=9)", "app.py")
    write(NET + "Net(act='tanh')", "src/nets/train.py")
    write_table()
    asked = cli("evaluate --weights net.pth --data test.csv --format json")
    assert Path(pasted(asked)[-1]) == Path("src/nets/train.py")
    assert cli(pasted(asked)).json["accuracy"] == 1


def test_a_name_that_only_one_choice_of_layers_fits_is_not_asked_for():
    choice = (
        "\n        self.norm = nn.LayerNorm(5) if act == 'normed' else None\n        self.act = nn.Tanh()"
    )
    source = NET.replace('\n        self.act = {"relu": nn.ReLU, "tanh": nn.Tanh}[act]()', choice)
    source = source.replace("        return", "        x = self.norm(x) if self.norm else x\n        return")
    assert_computes(load(source + "Net(act=arguments.act)"), "tanh")


def test_in_compare_code_that_cannot_be_followed_does_not_give_way_to_a_chain(cli):
    write_table()
    write(forward("return self.fc3(self.fc2(mystery(self.fc1(x))))"))
    cli("compare net.pth net.pth --data test.csv --code model.py --activation tanh").fails(1, "mystery")

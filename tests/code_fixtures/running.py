"""Runs a drawn program with PyTorch, and saves its model in every way that PyTorch allows."""

import contextlib
import importlib
import io
import json
import pickle
import sys
import tempfile
import types
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch

ROWS = 4
# Outputs that are saturated, or alike for all rows, would hide a mistake.
LEAST_SPREAD, LEAST_PROBABILITY, ATTEMPTS = 0.02, 0.002, 30


@contextlib.contextmanager
def built_model(program):
    """The program's model. Its modules stay importable meanwhile, as pickle and TorchScript need."""
    network, real_main = program.network, sys.modules["__main__"]
    models = []
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        mock.patch.object(sys, "path", [folder, *sys.path]),
        mock.patch.object(sys, "argv", ["train.py"]),
    ):
        for name, source in program.scripts.items():
            Path(name).write_text(source)
        Path("config.json").write_text(json.dumps(network.plan.config_file))
        table = np.column_stack([torch.randn(8, network.size), np.arange(8) % network.class_count])
        np.savetxt("train.csv", table, delimiter=",")
        importlib.invalidate_caches()
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        main.__file__ = str(Path(folder, "train.py"))
        try:
            # The weights are drawn afterwards, and some in-place forms have no gradient.
            with (
                mock.patch("torch.Tensor.backward"),
                mock.patch("torch.save", lambda *_: models.append(sys._getframe(1).f_locals["model"])),
            ):
                exec(compile(program.scripts["train.py"], main.__file__, "exec"), vars(main))
            with torch.no_grad():
                yield models[0].eval()
        finally:
            sys.modules["__main__"] = real_main
            sys.modules.pop("network", None)


def outputs_of(model, rows):
    outputs = model(rows.clone())
    return (outputs[0] if isinstance(outputs, tuple) else outputs).reshape(len(rows), -1)


def telling_rows(model, network):
    """Draws weights and rows until the outputs would show a mistake. None if they never do."""
    for _ in range(ATTEMPTS):
        _randomise(model)
        rows = (1.5 * torch.randn(ROWS, *network.shape)).mul(16).round().div(16)
        chances = outputs_of(model, rows)
        if network.outputs == "log-probabilities":
            chances = chances.exp()
        elif network.outputs == "logits":
            chances = chances.sigmoid() if network.is_binary else chances.softmax(1)
        is_unsaturated = torch.minimum(chances, 1 - chances).amax(1).min() > LEAST_PROBABILITY
        if is_unsaturated and chances.std(0).max() > LEAST_SPREAD:
            return rows
    return None


def _randomise(model):
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point() or name.endswith("_mask"):
            continue
        if name.endswith(("running_var", "std")):
            tensor.uniform_(0.3, 2)
        elif tensor.dim() == 2 and min(tensor.shape) > 1:
            tensor.normal_(0, 1.3 / tensor.shape[1] ** 0.5)
        elif "weight" in name or "gamma" in name:
            tensor.uniform_(0.3, 1.4).mul_(torch.where(torch.rand_like(tensor) < 0.25, -1, 1))
        else:
            tensor.normal_(0, 0.5)


def saved_forms(model, network, rows):
    """The content of each file that, with the source, settles what the model computes."""
    plan, state, files = network.plan, model.state_dict(), {}
    if plan.place != "unseen":
        files["state.pth"] = _saved(state, _use_new_zipfile_serialization=plan.chance(0.85))
        key = plan.pick(["model_state_dict", "state_dict", "model"])
        optimizer = torch.optim.Adam(model.parameters()).state_dict()
        files["checkpoint.pth"] = _saved({"epoch": 3, key: state, "optimizer": optimizer, "loss": 0.25})
    if hasattr(model, "save_hyperparameters"):
        files["lightning.ckpt"] = _lightning_checkpoint(model)
    with contextlib.suppress(pickle.PicklingError, RuntimeError):  # parametrised modules have no pickle
        files["module.pt"] = _saved(model)
    if not network.is_unfollowable:
        files |= _torchscripts(model, rows)
    return files


def _saved(content, **options):
    file = io.BytesIO()
    torch.save(content, file, **options)
    return file.getvalue()


def _lightning_checkpoint(model):
    library = next(each.__module__ for each in type(model).__mro__ if each.__name__ == "LightningModule")
    trainer = importlib.import_module(library.removesuffix(".core.module")).Trainer(
        logger=False, enable_checkpointing=False, enable_progress_bar=False, accelerator="cpu"
    )
    trainer.strategy.connect(model)
    trainer.save_checkpoint("lightning.ckpt")
    model.trainer = None
    return Path("lightning.ckpt").read_bytes()


def _torchscripts(model, rows):
    makers = {
        "scripted.pt": lambda: torch.jit.script(model),
        "traced.pt": lambda: torch.jit.trace(model, rows.clone(), check_trace=False),
    }
    files = {}
    for name, make in makers.items():
        file = io.BytesIO()
        # TorchScript takes only a part of Python, and rejects the rest with errors of many classes.
        with contextlib.suppress(Exception):
            torch.jit.save(make(), file)
            loaded = torch.jit.load(io.BytesIO(file.getvalue()))
            if torch.allclose(outputs_of(loaded, rows), outputs_of(model, rows), atol=1e-5):
                files[name] = file.getvalue()
    return files


def without_source_paths(archive):
    """TorchScript keeps the paths of the source files in members that only error messages need."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            if not name.endswith(".debug_pkl"):
                new.writestr(zipfile.ZipInfo(name), old.read(name))
    return file.getvalue()

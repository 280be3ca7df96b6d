"""Reads the files of `--preprocess` and `--preprocess-target`, and puts what they hold around a model."""

import os
from collections.abc import Sequence

from mlp_eval.errors import FileError
from mlp_eval.facts import Fact
from mlp_eval.files.faults import reading
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights import scikit
from mlp_eval.weights.attaching import with_transformers
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.read import read_content


def with_transformer_files(model: Model, paths: Sequence[str]) -> Model:
    """The model behind what the files hold. They are in the order in which they ran."""
    parts = []
    for path in paths:
        with reading(path):
            parts.append(scikit.transformer(_record_in(path))._replace(name=os.path.basename(path)))
    names = ", ".join(map(os.path.basename, paths))
    return with_transformers(model, parts).noting(preprocess=Fact(names, "option"))


def with_target_file(model: Model, path: str) -> Model:
    """The model, followed by what undoes the saved scaler of its target."""
    with reading(path):
        model = scikit.with_target_transformer(model, _record_in(path))
    return model.noting(preprocess_target=Fact(os.path.basename(path), "option"))


def _record_in(path: str) -> Record:
    if not isinstance(root := read_content(path, Choices()), Record):
        raise FileError("it holds no transformer of scikit-learn.")
    return root

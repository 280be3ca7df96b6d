"""From paths, or from none, to a settled model."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.data.dataset import Dataset, as_dataset, load_data
from mlp_eval.errors import MissingFacts, Question
from mlp_eval.model import Model
from mlp_eval.settings.facts import Draft, ModelOptions
from mlp_eval.store import catalogue
from mlp_eval.store.cache import Cache, Path
from mlp_eval.weights.network import Choices
from mlp_eval.weights.read import read_network


def training_data(source: Any, **options: Any) -> Dataset:
    """What `fit_on` names. Of data that come in splits, it is the training split."""
    if not isinstance(source, (str, os.PathLike)):
        return as_dataset(source, labelled=isinstance(source, tuple))
    return load_data(source, usual_split="train", **options)


def default_weights(cache: Cache, names: Sequence[str] = ("sample_weight.json", "sample_weight.pkl")) -> str:
    """The book's network: from the current folder, else from the cache."""
    local = [name for name in names if os.path.exists(name)]
    if len(local) == 2:
        first, second = (
            [np.append(stage.weights, stage.bias) for stage in read_network(name, Choices()).stages]
            for name in local
        )
        if len(first) != len(second) or not all(map(np.array_equal, first, second)):
            about = "which weights are meant, since the two files differ"
            raise MissingFacts("The current folder", [Question("weights", about, " or ".join(local))])
    return local[0] if local else cache.get(catalogue.BOOK_WEIGHTS)


def load_model(
    path: Path | None = None,
    *,
    activation: str | Sequence[str] | None = None,
    output_activation: str | None = None,
    scale: str | None = None,
    fit_on: Any = None,
    batchnorm: str | None = None,
    class_names: str | Sequence[str] | None = None,
    part: str | None = None,
    layout: str | None = None,
    layer_order: str | Sequence[str] | None = None,
    batchnorm_eps: float | None = None,
) -> Model:
    """Reads a saved MLP; without a path, the book's. The keywords are the command line's options."""
    fit_on = None if fit_on is None else training_data(fit_on)
    options = ModelOptions(
        activation,
        output_activation,
        scale,
        fit_on,
        batchnorm,
        class_names,
        part,
        layout,
        layer_order,
        batchnorm_eps,
    )
    return Draft(default_weights(Cache()) if path is None else os.fspath(path), options).settle()

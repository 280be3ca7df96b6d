"""Turns a command's options into the library's objects."""

import os
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from mlp_eval.binding.applicable import share_options
from mlp_eval.cli.command import cache_of, unwind_on_signals
from mlp_eval.cli.console import Console
from mlp_eval.data.dataset import Dataset, image_files, load_data
from mlp_eval.data.options import DataOptions
from mlp_eval.errors import UsageError
from mlp_eval.loading.single import ModelOptions, default_weights, open_model, training_data
from mlp_eval.model import Model
from mlp_eval.store.cache import Cache
from mlp_eval.weights.read import files_in_use

# These say how to read data, and so serve --fit-on too.
READING_OPTIONS = (
    "label_column",
    "ignore_column",
    "prepare",
    "transpose_images",
    "image_shape",
    "pixel_range",
    "encoding",
    "sheet",
)


class Job:
    def __init__(self, console: Console, options: dict[str, Any], cache: Cache | None = None) -> None:
        self.options = options
        self.console = console
        self.cache = cache or cache_of(console, options)

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names if self.options.get(name) is not None}

    @property
    def scoring(self) -> dict[str, Any]:
        """The keywords that every job takes."""
        names = ("batch_size", "threshold", "multilabel")
        return {**{name: self.options[name] for name in names}, "progress": self.console.progress}

    def load(self, weights: Sequence[str], sources: Sequence[str]) -> tuple[Model, list[Dataset]]:
        """The model, which may have open questions, and a dataset for each source."""
        paths = weights or [default_weights(self.cache)]
        if not self.options["fit_on"]:  # the model first, so that a fault in it costs no download
            return open_model(paths, ModelOptions.of(**self.options)), self._datasets(sources, [])[0]
        datasets, (training,) = self._datasets(sources, [self.options["fit_on"]])
        return open_model(paths, ModelOptions.of(**self.options | {"fit_on": training})), datasets

    def load_several(self, paths: Sequence[str], source: str) -> tuple[list[Model], Dataset]:
        """An answer at the prompt is for the model that was asked about. Options fill what is open."""
        from mlp_eval.loading.several import open_models

        given = [self.options, *(self._answers_on(path) for path in paths)]
        (dataset,), trainings = self._datasets([source], [each.get("fit_on") for each in given])
        shared, *own = (
            ModelOptions.of(**each | {"fit_on": data}) for each, data in zip(given, trainings, strict=True)
        )
        return open_models(paths, shared, own), dataset

    def _answers_on(self, path: str) -> dict[str, Any]:
        """A question about a folder may go by the name of the model's file in it."""
        answers = self.options["answers"].items()
        inside = os.path.join(path, "")
        found = (
            each
            for source, each in answers
            if path == source or inside == source.removesuffix(os.path.basename(source))
        )
        return {name: value for each in found for name, value in each.items()}

    def _datasets(
        self, sources: Sequence[str], fit_on: Sequence[str | None]
    ) -> tuple[list[Dataset], list[Dataset | None]]:
        if self.options["sheet"] and any(_is_same(a, b) for a in sources for b in fit_on if b):
            raise UsageError(
                "--sheet would give --fit-on the test rows. Save the training sheet as a file of its own."
            )
        datasets: list[Dataset] = []
        given = self._given(*DataOptions._fields)
        # Image files that stand side by side become one dataset, so that they share one pass.
        loaded = [load_data(source, **given, cache=self.cache) for source in sources]
        for are_images, group in groupby(loaded, lambda each: len(loaded) > 1 and each.is_image_file()):
            together = list(group)
            datasets += [image_files(together)] if are_images else together
        count = len(datasets)
        datasets += [
            training_data(each, **self._given(*READING_OPTIONS), cache=self.cache) for each in fit_on if each
        ]
        if len(datasets) > 1:
            datasets = share_options(datasets)
        trainings = iter(datasets[count:])
        return datasets[:count], [next(trainings) if each else None for each in fit_on]

    def protect(self, outputs: Sequence[str | None], weights: Sequence[str], data: str | None = None) -> None:
        """No output may replace a file that the command reads, or another output."""
        if not any(outputs):
            return
        unwind_on_signals()
        inputs = [data, *(file for path in weights for file in files_in_use(path))]
        inputs += [path for each in self.options["code"] for path in (each, each.rpartition(":")[0])]
        others = self._given("labels", "fit_on", "preprocess_target").values()
        taken = [path for path in (*inputs, *others, *self.options["preprocess"]) if path]
        for output in filter(None, outputs):
            if any(_is_same(output, path) for path in taken):
                raise UsageError(f"{output} is already in use by this command. Write to another file.")
            taken.append(output)


def _is_same(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)

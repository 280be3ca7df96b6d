"""Turns a command's options into the library's objects."""

import os
from itertools import groupby
from typing import Any

from mlp_eval.cli.command import cache_of
from mlp_eval.cli.console import Console
from mlp_eval.data.dataset import Dataset, image_files, load_data
from mlp_eval.data.source import DataOptions
from mlp_eval.errors import UsageError
from mlp_eval.model import Model
from mlp_eval.settings.facts import Draft, ModelOptions
from mlp_eval.settings.loading import default_weights, training_data
from mlp_eval.store.cache import Cache


class Job:
    def __init__(self, console: Console, options: dict[str, Any], cache: Cache | None = None) -> None:
        self.options = options
        self.console = console
        self.cache = cache or cache_of(console, options)

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names if self.options.get(name) is not None}

    @property
    def scoring(self) -> dict[str, Any]:
        """The keywords that every pass takes."""
        names = ("batch_size", "threshold", "multilabel")
        return {**{name: self.options[name] for name in names}, "progress": self.console.progress}

    def draft(self, path: str | None, fill_only: bool = False) -> Draft:
        given = self._given(*ModelOptions._fields)
        if "fit_on" in given:
            reading = self._given("label_column", "ignore_column", "prepare", "transpose_images")
            given["fit_on"] = training_data(given["fit_on"], **reading, cache=self.cache)
        return Draft(default_weights(self.cache) if path is None else path, ModelOptions(**given), fill_only)

    def data(self, source: str | None) -> Dataset:
        given = self._given(*DataOptions._fields)
        if shape := given.get("image_shape"):
            sizes = shape.replace("x", ",").split(",")
            if not all(size.strip().isdecimal() for size in sizes):
                raise UsageError(f"--image-shape {shape} is not H,W or H,W,3 or 3,H,W.")
            given["image_shape"] = list(map(int, sizes))
        return load_data("mnist" if source is None else source, **given, cache=self.cache)

    def inputs(self, paths: list[str]) -> list[Dataset]:
        """Image files that stand side by side become one dataset, so that they share one pass."""
        datasets: list[Dataset] = []
        for are_images, group in groupby(map(self.data, paths), Dataset.is_image_file):
            together = list(group)
            datasets += [image_files(together)] if are_images else together
        return datasets

    def settle(self, draft: Draft, data: Dataset, labelled: bool = True) -> Model:
        return draft.settle(data, labelled, self.options["multilabel"])

    def protect(self, outputs: list[str | None], inputs: list[str | None]) -> None:
        """No output may replace a file that the command reads, or another output."""
        if any(outputs):
            import signal

            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no temporary file is left
        taken = [path for path in (*inputs, *self._given("labels", "fit_on").values()) if path]
        for output in filter(None, outputs):
            if any(
                os.path.realpath(output) == os.path.realpath(path) or _is_same(output, path) for path in taken
            ):
                raise UsageError(f"{output} is already in use by this command. Write to another file.")
            taken.append(output)


def _is_same(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)

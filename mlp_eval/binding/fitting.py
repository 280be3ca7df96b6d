"""Fits `standard` and `minmax` to training data, as scikit-learn's scalers do."""

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding import values
from mlp_eval.binding.applicable import expect_applicable
from mlp_eval.binding.completing import completed
from mlp_eval.binding.features import prepared
from mlp_eval.binding.inputs import network_input_names
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selecting import settled_selection
from mlp_eval.binding.selection import Selection
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.data.opened import OpenData
from mlp_eval.data.parts import sample_rows
from mlp_eval.data.tables.table import plain_name
from mlp_eval.errors import UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.files.faults import reading
from mlp_eval.model import FILL_STATISTICS, Model
from mlp_eval.scaling import Scaling

EPSILON = np.finfo(float).eps


class ColumnStatistics:
    """Gathered a block at a time."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self.squares = np.zeros(1)
        self.lowest, self.highest = np.array([np.inf]), np.array([-np.inf])

    def add(self, features: Array) -> None:
        # Chan's update: a sum of squares about zero would lose a column near 1.7e9.
        rows, total = len(features), self.count + len(features)
        with np.errstate(all="ignore"):
            gap = features.mean(axis=0, dtype=float) - self.mean
            within = rows * features.var(axis=0, dtype=float)
            self.squares = self.squares + within + gap**2 * self.count * rows / total
            self.mean, self.count = self.mean + gap * rows / total, total
        self.lowest = np.minimum(self.lowest, features.min(axis=0))
        self.highest = np.maximum(self.highest, features.max(axis=0))

    def scaling(self, name: str) -> Scaling:
        """A column that is constant, up to the rounding that scikit-learn allows for, is divided by 1."""
        with np.errstate(all="ignore"):
            if name == "standard":
                variance, error = self.squares / self.count, self.count * EPSILON
                is_constant = variance <= error * variance + (error * self.mean) ** 2
                return Scaling(name, self.mean, np.where(is_constant, 1, np.sqrt(variance)))
            span = self.highest - self.lowest
        return Scaling(name, self.lowest, np.where(span < 10 * EPSILON, 1, span))


def fit_to_sample(name: str, features: Array) -> Scaling:
    statistics = ColumnStatistics()
    statistics.add(features)
    return statistics.scaling(name)


def with_fitted_scaling(model: Model, data: OpenData, run: RunOptions, origin: str) -> Model:
    """For a model that is complete, and that states `standard` or `minmax` for its inputs or its target."""
    run = run._replace(labelled=run.labelled or bool(model.unfitted_target))
    selection = settled_selection(model._replace(needs_header=False), data, run)
    task = choose_task(model, data, run)
    inputs, targets = ColumnStatistics(), ColumnStatistics()
    requests = selection.requests if model.unfitted_target else selection.requests[:1]
    for block in data.blocks(requests, sample_rows(max(model.input_width, model.graph.input_width))):
        with reading(data.name):
            inputs.add(prepared(selection, block.values[selection.features], block.rows))
            if model.unfitted_target and selection.labels:
                targets.add(task.targets(block.values[selection.labels], block.rows))
    if model.unfitted_target:
        name, shift, divisor, *_ = targets.scaling(model.unfitted_target)
        graph = model.graph.followed_by("stretch", f"undoing {name}", factor=divisor, offset=shift)
        model = model._replace(graph=graph, unfitted_target=None)
    if model.unfitted_scale:
        model = model._replace(scaling=_scaling(inputs, model, selection), unfitted_scale=None)
    return model.answered("fit-on").noting(fit_on=Fact(origin, "option"))


def _scaling(statistics: ColumnStatistics, model: Model, selection: Selection) -> Scaling:
    scaling = statistics.scaling(str(model.unfitted_scale))
    if not model.preprocessing or model.preprocessing.keeps_columns:
        scaling = scaling._replace(columns=selection.feature_names)
    if model.scale_columns:
        is_scaled = np.isin(np.arange(len(scaling.shift)), _scaled_inputs(model, selection))
        shift, divisor = np.where(is_scaled, scaling.shift, 0), np.where(is_scaled, scaling.divisor, 1)
        return scaling._replace(shift=shift, divisor=divisor)
    lowest, highest = statistics.lowest.min(), statistics.highest.max()
    if lowest >= 0 and (selection.is_image or values.has_image_width(model.input_width)):
        top = 1 if highest <= values.UNIT_TOP else 255 if values.BRIGHT <= highest <= 255 else None
        return scaling._replace(pixel_range=top)
    return scaling


def _scaled_inputs(model: Model, selection: Selection) -> list[int]:
    """By name. Where the inputs have none, by their places from 0."""
    names = network_input_names(model, selection) or model.feature_names
    if not names or len(names) != model.graph.input_width:
        names = tuple(map(str, range(model.graph.input_width)))
    places = {plain_name(name): at for at, name in enumerate(names)} | {
        name: at for at, name in enumerate(names)
    }
    found = {name: places.get(name, places.get(plain_name(name))) for name in model.scale_columns}
    if unknown := [name for name, at in found.items() if at is None]:
        raise UsageError(f"--scale-columns has {listing(unknown)}, but the inputs are {listing(names)}.")
    return [at for at in found.values() if at is not None]


def fitted(model: Model, training: OpenData) -> Model:
    """The model with the statistics that it wants from the data of `--fit-on`."""
    expect_applicable(training)
    run = RunOptions(labelled=bool(model.unfitted_target), multilabel=model.task == "multi-label" or None)
    if model.fill in FILL_STATISTICS:
        from mlp_eval.binding.filling import statistics

        unfilled = completed(model._replace(fill=None, needs_header=False), training, run)
        found = statistics(unfilled._replace(fill=model.fill), training, run, only_with_gaps=False)
        model = model._replace(fill_values=found).noting(fit_on=Fact(training.name, "option"))
    if not model.question("fit-on"):
        return model
    whole = completed(model._replace(needs_header=False), training, run)
    done = with_fitted_scaling(whole, training, run, training.name)
    # What completed the model for these data is done again for those of the run.
    undoing = done.graph.steps[len(whole.graph.steps) :]
    graph = model.graph.followed_by(*undoing[0][:2], **undoing[0].parameters) if undoing else model.graph
    model = model._replace(graph=graph, scaling=done.scaling, unfitted_scale=None, unfitted_target=None)
    return model.answered("fit-on").noting(fit_on=done.facts["fit_on"])

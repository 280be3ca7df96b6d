"""Fills the gaps in numbers that a model does not fill by itself, as `df.fillna(df.median())` does."""

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selecting import settled_selection
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Numbers
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.preprocessing import Preprocessing, inputs_taking_gaps
from mlp_eval.graph.steps import Graph, Step
from mlp_eval.model import FILL_STATISTICS, Model

VALUES_IN_A_BLOCK = 500_000


def fillable_inputs(model: Model) -> list[int]:
    """Those that hold numbers, and in which a gap would reach the network."""
    if not (own := model.preprocessing):
        return list(range(model.input_width))
    return [
        at for at, takes in enumerate(inputs_taking_gaps(own.graph)) if not takes and at not in own.categories
    ]


def with_fill(model: Model, data: OpenData, run: RunOptions) -> Model:
    """The model with a first step that fills. Statistics that it lacks come from the whole of these data."""
    assert model.fill
    if data.source.files:
        raise UsageError(f"--fill is for tables and arrays, and {data.name} holds images.")
    places, keys = fillable_inputs(model), _keys(model)
    values = np.full(model.input_width, np.nan)
    if model.fill not in FILL_STATISTICS:
        values[places] = float(model.fill)
    else:
        known = model.fill_values or statistics(model, data.only(None), run, only_with_gaps=True)
        values[places] = [known.get(keys[at], np.nan) for at in places]
        if not model.fill_values:
            titles = settled_selection(model, data, run).feature_names or keys
            shown = [f"{titles[at]} {values[at]:g}" for at in places if keys[at] in known]
            model = model.noting(fill_values=Fact(listing(shown, 4), "data")) if shown else model
    return _filling(model, values)


def statistics(model: Model, data: OpenData, run: RunOptions, only_with_gaps: bool) -> dict[str, float]:
    """By each input's name, or by its place. A median needs its whole column in memory."""
    places, keys = fillable_inputs(model), _keys(model)
    request = settled_selection(model, data, run).features
    assert isinstance(request, Numbers)
    request = request._replace(gaps=request.gaps | set(places))
    rows = 1 + VALUES_IN_A_BLOCK // model.input_width
    if only_with_gaps:
        blocks = data.blocks([request], rows)
        has_gaps = np.any([np.isnan(block.values[request]).any(axis=0) for block in blocks], axis=0)
        places = [at for at in places if has_gaps[at]]
    if not places:
        return {}
    parts = [block.values[request][:, places] for block in data.blocks([request], rows)]
    found = {}
    for index, at in enumerate(places):
        column = np.concatenate([part[:, index] for part in parts], dtype=float)
        if np.isnan(column).all():
            raise FileError(f"{data.name}: feature {keys[at]} has only gaps, and so no {model.fill}.")
        found[keys[at]] = _statistic(str(model.fill), column[~np.isnan(column)])
    return found


def _keys(model: Model) -> tuple[str, ...]:
    return model.feature_names or tuple(map(str, range(model.input_width)))


def _statistic(name: str, column: Array) -> float:
    if name == "most-frequent":  # the smallest of equally frequent values, as in pandas and scikit-learn
        values, counts = np.unique(column, return_counts=True)
        return float(values[counts.argmax()])
    with np.errstate(all="ignore"):  # the pass names the row that holds an infinity
        return float(np.median(column) if name == "median" else column.mean())


def _filling(model: Model, values: Array) -> Model:
    if own := model.preprocessing:
        filled = own._replace(graph=own.graph.preceded_by("fill", "--fill", values=values))
    else:
        step = Step("fill", "--fill", {"values": values}, (0,), 1)
        filled = Preprocessing("", Graph(len(values), [step]), keeps_columns=True)
    return model._replace(preprocessing=filled, fill=None)

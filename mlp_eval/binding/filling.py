"""Fills the gaps in numbers that a model does not fill by itself, as `df.fillna(df.median())` does."""

import math
from contextlib import suppress

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selecting import settled_selection
from mlp_eval.categories import UNSEEN
from mlp_eval.data.opened import OpenData
from mlp_eval.data.parts import block_rows
from mlp_eval.data.source import Numbers
from mlp_eval.data.tables.table import plain_name
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.preprocessing import Preprocessing, inputs_taking_gaps
from mlp_eval.graph.steps import Graph, Step
from mlp_eval.model import FILL_STATISTICS, Model


def fillable_inputs(model: Model) -> list[int]:
    """Those that hold numbers, and that the model neither fills nor drops."""
    if not (own := model.preprocessing):
        return list(range(model.input_width))
    # An encoder may tolerate a gap as an unseen category, but that is no filling.
    steps = [
        step._replace(operation="identity", parameters={}) if step.operation == "recode" else step
        for step in own.graph.steps
    ]
    is_dealt_with = inputs_taking_gaps(own.graph._replace(steps=steps))
    return [at for at in range(model.input_width) if not (is_dealt_with[at] or at in own.categories)]


def with_fill(model: Model, data: OpenData, run: RunOptions) -> Model:
    """The model with a first step that fills. Statistics that it lacks come from the whole of these data."""
    if data.source.files:
        raise UsageError(f"--fill is for tables and arrays, and {data.name} holds images.")
    places, keys = fillable_inputs(model), _keys(model)
    titles = settled_selection(model, data, run).feature_names or keys
    values = np.full(model.input_width, np.nan)
    if model.fill in FILL_STATISTICS:
        known = model.fill_values or statistics(model, data.only(None), run, only_with_gaps=True)
        values[places] = [known.get(keys[at], np.nan) for at in places]
    elif model.fill:
        values[places] = float(model.fill)
    stated = dict(_stated_value(model, titles, *each) for each in model.fill_by_column.items())
    values[list(stated)] = list(stated.values())
    if model.fill in FILL_STATISTICS and not model.fill_values:
        shown = [f"{titles[at]} {values[at]:g}" for at in places if keys[at] in known and at not in stated]
        model = model.noting(fill_values=Fact(listing(shown, 4), "data")) if shown else model
    return _filling(model, values)


def _stated_value(model: Model, titles: tuple[str, ...], name: str, text: str) -> tuple[int, float]:
    """The input's place, and its number or the code of its category."""
    places = [at for at, title in enumerate(titles) if plain_name(title) == plain_name(name)]
    if len(places) != 1:
        raise UsageError(f"--fill has {name}, but the inputs are {listing(titles)}.")
    categories = model.preprocessing.categories.get(places[0]) if model.preprocessing else None
    with suppress(ValueError):
        value = categories.code(text) if categories else float(text)
        if math.isfinite(value) and not (categories and value == UNSEEN):
            return places[0], value
    wanted = f"one of {listing(categories.names)}" if categories else "a number"
    raise UsageError(f"--fill {name}={text} must be {wanted}.")


def statistics(model: Model, data: OpenData, run: RunOptions, only_with_gaps: bool) -> dict[str, float]:
    """By each input's name, or by its place. A median needs its whole column in memory."""
    places, keys = fillable_inputs(model), _keys(model)
    request = settled_selection(model, data, run).features
    assert isinstance(request, Numbers)
    request = request._replace(gaps=frozenset(range(model.input_width)))
    rows = block_rows(model.input_width)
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
    return model._replace(preprocessing=filled, fill=None, fill_by_column={})

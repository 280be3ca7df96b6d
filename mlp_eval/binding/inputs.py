"""Settles what is done to the data before the first layer."""

from functools import reduce
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from mlp_eval.binding import features, pixels, values
from mlp_eval.binding.selection import Selection
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import Question, UsageError
from mlp_eval.facts import Fact
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.scaling import NONE, SYMMETRIC, UNIT, Scaling, scale_question

EIGHT_BIT_REACH = (100, 400)  # of a scaler that was made for pixels in 0..255
UNIT_REACH = 2  # at most, of one that was made for values in 0..1


class Inputs(NamedTuple):
    scaling: Scaling  # all of it: the stated one and the model's own, for the range that the data have
    fact: Fact
    pixel_range: int | None = None  # where the scaling rests on it
    is_on_trust: bool = False


def split_scaler(graph: Graph) -> tuple[Scaling | None, Graph]:
    """The scaling that a model does by itself, and the rest of its graph."""
    steps = list(takewhile(lambda step: step.operation == "scale", graph.trunk))
    if not steps:
        return None, graph
    own = reduce(Scaling.then, (Scaling(step.name, **step.parameters) for step in steps))
    return own._replace(pixel_range=_range_expected(own)), graph._replace(steps=graph.steps[len(steps) :])


def _range_expected(scaler: Scaling) -> int | None:
    """Should it be given pixels, a scaler's own numbers tell which range it was made for."""
    if scaler.shift.min() < 0:
        return None
    if scaler.reach <= UNIT_REACH:
        return 1
    return 255 if EIGHT_BIT_REACH[0] <= scaler.reach <= EIGHT_BIT_REACH[1] else None


def settle_inputs(model: Model, data: OpenData, selection: Selection) -> Inputs | Question:
    stated, (own, _) = model.scaling, split_scaler(model.graph)
    if question := model.question("scale"):
        return question
    if stated:
        scaling = _combined(stated, own) if own else stated
        fact = model.facts.get("scale", Fact(stated.name, "file"))
        if own and scaling is not stated:
            fact = Fact(scaling.name, "file" if scaling.name == own.name else f"{fact.origin}, file")
    elif own:
        scaling, fact = own, Fact(own.name, model.facts.get("preprocess", Fact("", "file")).origin)
    else:
        return _unrecorded(model, data, selection)
    is_own_for_pixels = own and (own.resembles(UNIT) or own.resembles(SYMMETRIC))
    takes_pixels = is_own_for_pixels or (stated and stated.is_for_pixels)
    if not (selection.is_image or data.options.pixel_range or takes_pixels):
        return pixels.doubt_about_range(scaling, stated, data, selection) or Inputs(scaling, fact)
    if stated and (doubt := pixels.doubt_about_table(stated, data, selection)):
        return doubt
    adapted = pixels.adapt(scaling, stated, data, selection)
    return adapted if isinstance(adapted, Question) else Inputs(adapted.scaling, fact, adapted.pixel_range)


def _unrecorded(model: Model, data: OpenData, selection: Selection) -> Inputs | Question:
    """Only columns that look scaled already go in as they stand, and then only on trust."""
    if selection.is_image or data.options.pixel_range:
        return scale_question()
    sample = features.finite_sample(data, selection)
    if values.apparent_pixel_range(sample):
        return scale_question("they look like pixels")
    if model.scales_itself:
        return Inputs(NONE, Fact("in preprocessing", model.facts.get("preprocess", Fact("", "file")).origin))
    if model.takes_raw_columns:
        return Inputs(NONE, Fact("none", "file"), is_on_trust=True)
    if (at := values.unscaled_column(sample)) is not None:
        names = network_input_names(model, selection)
        name = names[at] if names else "a column"
        low, high = float(sample[:, at].min()), float(sample[:, at].max())
        return scale_question(f"{name} runs from {low:g} to {high:g}" if low < high else f"{name} is {low:g}")
    return Inputs(NONE, Fact("none", "the columns look scaled"), is_on_trust=True)


def network_input_names(model: Model, selection: Selection) -> tuple[str, ...] | None:
    if selection.preprocessing and model.preprocessing and not model.preprocessing.keeps_columns:
        return model.preprocessing.outputs
    return selection.feature_names


def _combined(stated: Scaling, own: Scaling) -> Scaling:
    """The stated scaling together with the model's own, so that nothing is divided twice."""
    if stated.name == NONE.name:
        return own if own.pixel_range == 255 else own._replace(pixel_range=None)
    if stated.resembles(own) or (own.pixel_range == 255 and stated.resembles(UNIT)):
        return own
    if own.pixel_range == 1 and stated.resembles(UNIT.then(own)):
        return stated
    # Otherwise both run, if the model's own numbers suit what the stated scaling gives.
    if stated.name == "standard":
        follows = np.allclose(own.shift, 0, atol=0.25) and np.allclose(own.divisor, 1, atol=0.25)
    else:
        follows = own.reach <= UNIT_REACH or (stated.shift.min() > 0 > own.shift.min() and own.reach < 10)
    if not follows:
        raise UsageError(
            f"{own.name} in the model scales its own input, not as --scale {stated.name}. Leave out --scale."
        )
    return stated.then(own)

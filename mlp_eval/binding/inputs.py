"""Settles what is done to the data before the first layer."""

from functools import reduce
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from mlp_eval.binding import values
from mlp_eval.binding.selection import Selection
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.scaling import NONE, SYMMETRIC, UNIT, Scaling, scale_question

EIGHT_BIT_REACH = range(100, 401)  # of a scaler that was made for pixels in 0..255
UNIT_REACH = 2  # at most, of one that was made for values in 0..1
STATE_THE_RANGE = "if they are pixels, state their range with --pixel-range; `none` takes them as they stand"


class Inputs(NamedTuple):
    scaling: Scaling  # all of it: the stated one and the model's own, for the range that the data have
    fact: Fact
    pixel_range: int | None = None  # where the scaling rests on it
    is_on_trust: bool = False


def split_scaler(graph: Graph) -> tuple[Scaling | None, Graph]:
    """The scaling that a model does by itself, and the rest of its graph."""
    steps = list(takewhile(lambda step: step.operation == "scale", graph.steps))
    if not steps:
        return None, graph
    own = reduce(Scaling.then, (Scaling(step.name, **step.parameters) for step in steps))
    return own._replace(pixel_range=_range_expected(own)), graph._replace(steps=graph.steps[len(steps) :])


def _range_expected(scaler: Scaling) -> int | None:
    """Should it be given pixels, a scaler's own numbers tell which range it was made for."""
    if scaler.shift.min() < 0:
        return None
    return (
        255 if round(min(scaler.reach, 1e9)) in EIGHT_BIT_REACH else 1 if scaler.reach <= UNIT_REACH else None
    )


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
        scaling, fact = own, Fact(own.name, "file")
    else:
        return _unrecorded(model, data, selection)
    takes_pixels = (stated and stated.is_for_pixels) or (
        own and (own.resembles(UNIT) or own.resembles(SYMMETRIC))
    )
    if selection.is_image or data.options.pixel_range or takes_pixels:
        return _for_pixels(scaling, fact, stated, data, selection)
    return _doubt_about_range(scaling, stated, data, selection) or Inputs(scaling, fact)


def _unrecorded(model: Model, data: OpenData, selection: Selection) -> Inputs | Question:
    """Only columns that look scaled already go in as they stand, and then only on trust."""
    from mlp_eval.weights.neighbours import saved_scalers

    if selection.is_image or data.options.pixel_range:
        return scale_question()
    if scalers := saved_scalers(model.source):
        return scale_question(f"{listing(scalers, 3)} lies beside the model")
    sample = values.finite_sample(data, selection.features)
    if values.apparent_pixel_range(sample):
        return scale_question("they look like pixels")
    if (at := values.unscaled_column(sample)) is not None:
        name = selection.feature_names[at] if selection.feature_names else "a column"
        return scale_question(
            f"{name} runs from {float(sample[:, at].min()):g} to {float(sample[:, at].max()):g}"
        )
    return Inputs(NONE, Fact("none", "the columns look scaled"), is_on_trust=True)


def _for_pixels(
    scaling: Scaling, fact: Fact, stated: Scaling | None, data: OpenData, selection: Selection
) -> Inputs | Question:
    """Brings the pixels to the range that the scaling was made for, so that nothing is divided twice."""
    if stated and not scaling.pixel_range:
        return Inputs(scaling, fact)
    top, is_stated = values.pixel_range(data, selection.features), bool(data.options.pixel_range)
    if top is None:
        if scaling.by_column or not scaling.pixel_range or (stated and stated.name == NONE.name):
            return Inputs(scaling, fact)
        head = data.head(selection.features)
        seen = f"the values run from {float(head.min()):g} to {float(head.max()):g}"
        return scale_question(f"the model expects pixels, but {seen}: {STATE_THE_RANGE}")
    is_certain = top == 1 or is_stated or bool(data.source.files) or _is_bright(data, selection)
    fits = {255: True, 1: is_certain, None: top == 255 and scaling.shift.min() >= 0}[scaling.pixel_range]
    if not stated and not fits:
        return scale_question(f"that is, before the model's own {scaling.name}")
    if not scaling.pixel_range or (scaling.by_column and (top == scaling.pixel_range or not is_certain)):
        return Inputs(scaling, fact)
    if stated and top == 1 and not is_stated:
        _expect_eight_bits(stated, data, selection)
    return Inputs(scaling.for_pixels_up_to(top), fact, top)


def _is_bright(data: OpenData, selection: Selection) -> bool:
    """Whether the pixels are certainly in 0..255, and not in some narrower range."""
    return bool((data.head(selection.features) >= values.BRIGHT).mean() > 0.01)


def _expect_eight_bits(stated: Scaling, data: OpenData, selection: Selection) -> None:
    """Pixels in 0..1 are taken for 8-bit ones over 255, which 0..16 over 16 are not."""
    if not stated.is_for_pixels and not stated.by_column and stated.reach < values.BRIGHT:
        shades = data.head(selection.features) * 255.0
        if np.abs(shades - shades.round()).max() > 0.01:
            raise UsageError(
                f"The data are in 0..1 already, and {stated.name} would divide them again. Use --scale none."
            )


def _doubt_about_range(
    scaling: Scaling, stated: Scaling | None, data: OpenData, selection: Selection
) -> Question | None:
    """Nothing states that these are pixels, so they are never converted. But they may have been divided."""
    if not scaling.pixel_range or (stated and stated.name == NONE.name):
        return None
    head = values.first_rows(data, selection.features)
    is_division = stated and not stated.by_column and stated.reach > 1
    if is_division and 0 <= head.min() <= head.max() <= 1 and (head % 1).any():
        return scale_question(
            f"the values are in 0..1 already, and {scaling.name} would divide them: {STATE_THE_RANGE}"
        )
    if (top := values.apparent_pixel_range(head)) and top != scaling.pixel_range:
        seen = f"the values look like pixels in 0..{top}, but {scaling.name} suits 0..{scaling.pixel_range}"
        return scale_question(f"{seen}: {STATE_THE_RANGE}")
    return None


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

"""Settles what is done to the data before the first layer."""

from typing import NamedTuple

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.labels import Classes
from mlp_eval.data.source import Wanted, is_square
from mlp_eval.data.stream import UNIT_TOP, Stream
from mlp_eval.errors import Question, UsageError
from mlp_eval.model import Fact, Model
from mlp_eval.scaling import CHOICES, NONE, UNIT, Scaling

AS_THEY_STAND = Fact("none", "default")
BRIGHT = 128  # only 8-bit pixels reach this; scikit-learn's digits, for one, stop at 16


class Inputs(NamedTuple):
    scaling: Scaling
    fact: Fact
    pixel_range: int | None  # that every row must keep to, if the scaling depends on it


def wanted_by(model: Model, classes: Classes, labelled: bool, batch_size: int = 1) -> Wanted:
    prepare = Fact(model.prepare, "known model" if model.is_known else "file") if model.prepare else None
    order = model.scale.columns if model.scale else None
    return Wanted(
        model.sizes[0], classes, labelled, batch_size, model.feature_names, order, model.input_shape, prepare
    )


def classes_of(
    model: Model, names: tuple[str, ...] | None = None, offset: int = 0, multilabel: bool = False
) -> Classes:
    """`names` are the dataset's, which serve where the model has only numbers."""
    fitting = names if model.has_numbered_classes and names and len(names) == model.class_count else None
    return Classes(model.class_count, model.classes, model.class_names or fitting, offset, multilabel)


def scale_question(about: str) -> Question:
    return Question("scale", about, CHOICES)


def settle_inputs(model: Model, stream: Stream) -> Inputs | Question:
    top, stated = stream.pixel_range, model.scale
    own = model.scaler and model.scaler._replace(pixel_range=_range_expected(model.scaler))
    if not stated:
        return _unstated(model, own, stream)
    fact = model.facts["scale"]
    if stated.pixel_range and not stated.by_column:
        if not top and is_square(model.sizes[0]) and fact.origin != "option":
            low, high = stream.sample.features.min(), stream.sample.features.max()
            return scale_question(f"how to scale values from {low:g} to {high:g}; the model expects pixels")
        _expect_eight_bits(stated, stream)
    scaling = _combined(stated, own) if own else stated
    if scaling is own:
        fact = Fact(own.name, "file")
    elif own and scaling is not stated:
        fact = Fact(scaling.name, f"{fact.origin}, file")
    return _for_stream(scaling, fact, stream)


def _for_stream(scaling: Scaling, fact: Fact, stream: Stream) -> Inputs:
    top = stream.pixel_range
    # Statistics by column are as likely a table's, whose rows need not keep to any range.
    if not scaling.pixel_range or (
        scaling.by_column and (top == scaling.pixel_range or not _is_plain(stream))
    ):
        return Inputs(scaling, fact, None)
    return Inputs(scaling.for_pixels_up_to(top), fact, top)


def _is_plain(stream: Stream) -> bool:
    """Whether the pixels are certainly 0..1 or 0..255, and not in some range between."""
    return stream.pixel_range == 1 or bool(
        stream.source.files or (stream.sample.features >= BRIGHT).mean() > 0.01
    )


def _range_expected(scaler: Scaling) -> int | None:
    """A scaler's own numbers tell which pixels it was made for."""
    if scaler.shift.min() < 0:
        return None
    return 255 if 100 <= scaler.reach <= 400 else 1 if scaler.reach <= 2 else None


def _unstated(model: Model, own: Scaling | None, stream: Stream) -> Inputs | Question:
    top = stream.pixel_range
    if model.scale_hint:
        return scale_question(f"how the inputs were scaled in training ({model.scale_hint})")
    if not own:
        if top or stream.source.is_pixels:
            return scale_question("how the pixels were scaled in training")
        return Inputs(NONE, AS_THEY_STAND, None)
    fits = {255: True, 1: _is_plain(stream), None: top == 255 and own.shift.min() >= 0}[own.pixel_range]
    if top and not fits:
        return scale_question(f"how the pixels were scaled before the model's own {own.name}")
    return _for_stream(own, Fact(own.name, "file"), stream)


def _combined(stated: Scaling, own: Scaling) -> Scaling:
    """The stated scaling together with the model's own, so that nothing is divided twice."""
    if stated.resembles(NONE) and not stated.pixel_range:
        return own if own.pixel_range == 255 else own._replace(pixel_range=None)
    if stated.resembles(own) or (own.pixel_range == 255 and stated.resembles(UNIT)):
        return own
    if own.pixel_range == 1 and stated.resembles(UNIT.then(own)):
        return stated
    # Otherwise both run, if the model's own numbers suit what the stated scaling gives.
    if stated.name == "standard":
        follows = np.allclose(own.shift, 0, atol=0.25) and np.allclose(own.divisor, 1, atol=0.25)
    else:
        follows = own.reach <= 2 or (stated.shift.min() > 0 > own.shift.min() and own.reach < 10)
    if not follows:
        raise UsageError(
            f"The model scales its own input ({own.name}), not as {stated.name}. Leave out --scale."
        )
    return stated.then(own)


def _expect_eight_bits(stated: Scaling, stream: Stream) -> None:
    """Pixels in 0..1 are taken for 8-bit ones over 255, which 0..16 over 16 are not."""
    if stream.pixel_range == 1 and stated.name.startswith("/") and stated.divisor[0] < BRIGHT:
        values = stream.sample.features * 255.0
        if np.abs(values - values.round()).max() > 0.01:
            raise UsageError(
                f"The data are in 0..1 already, and {stated.name} would divide them again. Use --scale none."
            )


class ColumnStatistics:
    """What `standard` and `minmax` need, gathered a block at a time."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self.squares = np.zeros(1)
        self.lowest, self.highest = np.array([np.inf]), np.array([-np.inf])

    def add(self, features: Array) -> None:
        # Chan's update: a sum of squares about zero would lose a column near 1.7e9.
        rows, total = len(features), self.count + len(features)
        gap = features.mean(axis=0, dtype=float) - self.mean
        self.squares = (
            self.squares + rows * features.var(axis=0, dtype=float) + gap**2 * self.count * rows / total
        )
        self.mean, self.count = self.mean + gap * rows / total, total
        self.lowest = np.minimum(self.lowest, features.min(axis=0))
        self.highest = np.maximum(self.highest, features.max(axis=0))

    def scaling(self, name: str) -> Scaling:
        """As scikit-learn's scalers, which divide a constant column by 1."""
        span = self.highest - self.lowest
        shift, divisor = (
            (self.mean, np.sqrt(self.squares / self.count)) if name == "standard" else (self.lowest, span)
        )
        return Scaling(name, shift, np.where(span > 0, divisor, 1))


def fit(name: str, stream: Stream) -> Scaling:
    statistics = ColumnStatistics()
    for rows in stream:
        stream.check(rows)
        statistics.add(rows.features)
    highest = statistics.highest.max()
    top = stream.pixel_range and (1 if highest <= UNIT_TOP else 255 if BRIGHT <= highest <= 255 else None)
    return statistics.scaling(name)._replace(pixel_range=top, columns=stream.source.feature_names)

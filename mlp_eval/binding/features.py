"""Takes features from the data through a model's preprocessing, to what its network is given."""

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.binding.selection import Selection
from mlp_eval.binding.values import expect_usable
from mlp_eval.data.opened import OpenData
from mlp_eval.data.parts import sample_rows, thinned
from mlp_eval.data.source import Numbers
from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading
from mlp_eval.graph.executor import run
from mlp_eval.graph.transforms import Unfit


def prepared(selection: Selection, features: Array, rows: Rows, pixel_range: int | None = None) -> Array:
    """The network's inputs, once they are known to be usable."""
    if selection.preprocessing:
        assert isinstance(selection.features, Numbers)
        features = np.asarray(features, float)
        if not np.isfinite(features).all():
            may_lack = np.isin(np.arange(features.shape[1]), list(selection.features.gaps))
            expect_usable(np.where(np.isnan(features) & may_lack, 0, features), rows)
        try:
            with np.errstate(all="ignore"):
                features = run(selection.preprocessing, features)
        except Unfit as unfit:
            raise FileError(unfit.among(rows)) from None
        if not (is_finite := np.isfinite(features).all(axis=1)).all():
            row = rows[is_finite.argmin()]
            raise FileError(f"row {row} (counting from 0) is not finite after the model's preprocessing.")
    if pixel_range or not selection.preprocessing:
        expect_usable(features, rows, pixel_range)
    return features


def first_rows(data: OpenData, selection: Selection) -> Array:
    return _prepared_or_traced(data, selection, data.head(selection.features))


def sample(data: OpenData, selection: Selection) -> list[Array]:
    """The network's inputs on rows from all over the data, and their labels if those are selected."""
    arrays = data.sample(*selection.requests)
    if not selection.preprocessing:
        return arrays
    # One-hot columns may make a row far wider than it is in the table.
    features, *labels = thinned([arrays], sample_rows(max(selection.preprocessing.widths().values())))
    return [_prepared_or_traced(data, selection, features), *labels]


def finite_sample(data: OpenData, selection: Selection) -> Array:
    """Rows with a fault are left for the pass, which knows their numbers."""
    head, (values,) = first_rows(data, selection), sample(data, selection._replace(labels=None))
    is_finite = np.isfinite(values).all(axis=1)
    return values[is_finite] if is_finite.any() else head


def _prepared_or_traced(data: OpenData, selection: Selection, features: Array) -> Array:
    """These rows have no numbers, so if one has a fault, a pass finds the first and names it."""
    with reading(data.name):
        try:
            return prepared(selection, features, range(len(features)))
        except FileError:
            for block in data.blocks([selection.features], len(features)):
                prepared(selection, block.values[selection.features], block.rows)
            raise

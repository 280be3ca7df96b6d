"""Stops a run in which a model's encoder would take a whole column for unseen categories."""

from mlp_eval.binding.selection import Selection
from mlp_eval.categories import UNSEEN
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Numbers
from mlp_eval.errors import FileError, listing

ENOUGH_ROWS = 20  # a few rows may all be from one new city


def expect_known_categories(selection: Selection, data: OpenData) -> None:
    """Such a column was mostly coded or spelt in another way, and the model would see only zeros."""
    assert isinstance(selection.features, Numbers)
    lenient = [
        (at, each) for at, each in selection.features.categories if len(each.names) > 1 and not each.is_closed
    ]
    is_bare_text = getattr(data.source, "header", ()) is None and lenient
    if is_bare_text and (data.head(selection.features)[0] == UNSEEN).all():
        raise FileError(
            f"{data.name}: its first row has none of the model's categories, and may be a header. "
            "Remove it, or name the columns with --feature-names."
        )
    for at, categories in lenient:
        if not (data.head(selection.features)[:, at] == UNSEEN).any():
            continue
        codes = data.sample(selection.features)[0][:, at]
        if (codes == UNSEEN).sum() >= ENOUGH_ROWS and not (codes >= 0).any():
            name = selection.feature_names[at] if selection.feature_names else at
            raise FileError(
                f"{data.name}: column {name} has none of the model's categories, "
                f"which are {listing(categories.names)}."
            )

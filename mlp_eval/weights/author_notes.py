"""Values that an author has put on a model under a name, such as an ONNX file's metadata."""

from collections.abc import Mapping

from mlp_eval.model import Model


def with_notes(model: Model, notes: Mapping[str, object]) -> Model:
    """They count as they would beside the model in a checkpoint."""
    if not notes:
        return model
    from mlp_eval.weights.loose.beside import with_entries
    from mlp_eval.weights.loose.topics import entries_beside
    from mlp_eval.weights.loose.walk import flatten

    place = ("",)  # of the model, under a key that no note has
    return with_entries(model, entries_beside(flatten(dict(notes)), place, [place]))

"""Takes from the entries beside a model the scaler of its target."""

from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights import scikit
from mlp_eval.weights.loose.entries import Entry
from mlp_eval.weights.loose.target_signs import OF_THE_TARGET
from mlp_eval.weights.loose.transformers import Saved, naming
from mlp_eval.weights.tensors import refuse


def is_of_the_target(saved: Saved, model: Model, others: list[Saved]) -> bool:
    """By its name, or because it fits the outputs and another has taken all the inputs."""
    entry = saved.entry
    if not saved.part.keeps_columns or saved.part.categories or saved.is_only("Imputer"):
        return False
    if saved.width != model.output_width:
        return False
    if entry.says(OF_THE_TARGET) and not entry.says("x") and not (saved.columns & set(model.input_names)):
        return not entry.is_among_its_kind or entry.says_only(f"{OF_THE_TARGET}|scalers?|sc")
    if model.output or entry.is_whole_file or saved.width == model.input_width:
        return False
    whole = [each for each in others if each.part.output_width == model.input_width and each is not saved]
    if saved.part.inputs:
        is_named = any(each.part.inputs for each in whole) or model.input_names
        features = {*model.input_names, *(name for each in whole for name in each.columns)}
        return bool(is_named) and not saved.columns & features
    return bool(whole) and bool(model.task or entry.path[-1].isdecimal())


def with_target_scaler(model: Model, entries: list[Entry]) -> Model:
    if len(entries) > 1:
        refuse(listing([entry.name for entry in entries]), "each scale the target, in no stated order")
    for entry in entries:
        assert isinstance(entry.value, Record)
        with naming(entry):
            if model.output == "softmax" or model.classes:
                refuse("it", "scales a target, but the model predicts classes")
            if entry.file and (model.undoes_target or "preprocess_target" in model.facts):
                refuse("it", "scales a target, but the model already gives that in its own units")
            if model.undoes_target:
                continue
            model = scikit.with_target_transformer(model, entry.value).answered("preprocess-target")
        fact = Fact(entry.name, "option") if entry.file else Fact(entry.value.kind, f"file: {entry.name}")
        model = model.noting(preprocess_target=fact)
    return model

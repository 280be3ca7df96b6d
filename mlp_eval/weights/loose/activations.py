"""Reads the activations that a file names beside its arrays, as in a config."""

from collections.abc import Sequence

from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.graph.activations import DEFAULT_ALPHAS, Activation, as_option
from mlp_eval.model import Model
from mlp_eval.weights.builder import OUTPUTS, validated
from mlp_eval.weights.choices import COMMON_ACTIVATIONS, activation_question
from mlp_eval.weights.loose.entries import Entry
from mlp_eval.weights.loose.spellings import activation_name, expect_supported
from mlp_eval.weights.loose.topics import ACTIVATIONS
from mlp_eval.weights.tensors import refuse

# The name leaves the slope, or the form, to the author's code.
VARYING = (*DEFAULT_ALPHAS, "gelu", "hard-sigmoid", "hard-tanh")


def with_hidden(model: Model, hidden: Sequence[Activation], source: str) -> Model:
    """The user still states the chain, but may state no other activations than these."""
    filling = iter(hidden)
    steps = list(model.graph.steps)
    for at in (at for at, step in enumerate(steps) if step.operation == "identity"):
        activation = next(filling)
        steps[at] = steps[at]._replace(operation=activation.name, parameters=activation.parameters)
    answer = as_option(list(map(str, hidden)))
    model = model._replace(graph=model.graph._replace(steps=steps), options_overrule=False)
    return model.asking(activation_question(f"the file has {answer} in {source}", [answer]))


def with_last(model: Model, name: str, source: str, alpha: float = 0.0) -> Model:
    """The model with the activation that follows its last layer."""
    if name == "identity" or model.output or model.graph.steps[-1].activation:
        return model
    if name in OUTPUTS:
        fact = Fact(OUTPUTS[name], f"file: {source}")
        return validated(model._replace(output=OUTPUTS[name]).noting(output_activation=fact))
    parameters = Activation(name, alpha).parameters
    return validated(model._replace(graph=model.graph.followed_by(name, source, **parameters)))


def with_named_activations(model: Model, entries: list[Entry]) -> Model:
    """These only bear on a file of arrays. A framework's own record of the layers is the better one."""
    if not model.options_overrule:
        return model
    hidden_count = len(model.graph.dense_steps) - 1
    hidden: dict[str, list[str]] = {}
    for entry in entries:
        names = _names_in(entry)
        for name in names:
            expect_supported(entry.name, name)
        is_of_the_last = entry.says("output|out|final|last|head") or len(names) == hidden_count + 1 > 1
        if names and is_of_the_last and isinstance(entry.value, (str, list, Record)):
            if (last := names.pop()) not in VARYING:
                model = with_last(model, last, entry.name)
            elif not names:
                refuse(entry.name, f"puts {last} after the last layer, without its slope or form")
        if names := [name for name in names if "softmax" not in name]:
            hidden[entry.name] = names
    question = model.question("activation")
    if not hidden or not question or question.hint:  # a hint from the layers themselves is the better one
        return model
    mentions = list(dict.fromkeys(name for names in hidden.values() for name in names))
    if recorded := _one_for_each_layer(model, entries, hidden):
        return with_hidden(model, list(map(Activation.parse, recorded)), listing(list(hidden), 3))
    hint = f"the file mentions {listing(mentions)} in {listing(list(hidden), 3)}"
    return model.asking(activation_question(hint, list(dict.fromkeys([*mentions, *COMMON_ACTIVATIONS]))))


def _names_in(entry: Entry) -> list[str]:
    if entry.says(r"deriv\w*|prime|back\w*|d"):
        return []
    if isinstance(entry.value, dict):  # such as the modules that a state_dict's `_metadata` lists
        members = [*entry.value, *entry.value.values()]
    else:
        members = entry.value if isinstance(entry.value, list) else [entry.value]
    return [name for member in members if (name := activation_name(member))]


def _one_for_each_layer(model: Model, entries: list[Entry], hidden: dict[str, list[str]]) -> list[str]:
    """Empty where the names leave room for doubt. They are then only a hint."""
    count = len(model.graph.dense_steps) - 1
    readings = {tuple(names * count if len(names) == 1 else names) for names in hidden.values()}
    names = list(readings.pop())
    sources = [entry for entry in entries if entry.name in hidden]
    is_named_so = any(
        entry.says(ACTIVATIONS) or (isinstance(entry.value, Record) and "sigmoid" not in names)
        for entry in sources
    )
    # A lone name may be meant for the output.
    last = {
        "identity",
        model.output,
        model.graph.steps[-1].operation,
        "sigmoid" if model.output_width == 1 else None,
    }
    may_be_last = len(set(names)) == 1 and names[0] in last
    if readings or len(names) != count or not is_named_so or may_be_last or set(names) & set(VARYING):
        return []
    return names

"""Applies what a user states about a model, and what the table of known models holds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, NoReturn

from mlp_eval.data.dataset import Dataset
from mlp_eval.errors import MissingFacts, Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.activations import IDENTITY, Activation, as_option
from mlp_eval.graph.steps import Graph
from mlp_eval.model import BY_POSITION, Model, names_change_places
from mlp_eval.scaling import FITTED, NONE, parse_scale
from mlp_eval.weights.known import recognise

Names = str | Sequence[str]

FIT_ON = Question(
    "fit-on", "the training data, whose column statistics the scaling uses", "a file or a dataset"
)
STATED_CHAIN = Fact("plain chain", "as stated by --activation")


class Statements(NamedTuple):
    activation: Names | None = None
    batchnorm: str | None = None
    structure: str | None = None
    output_activation: str | None = None
    class_names: Names | None = None
    feature_names: Names | None = None
    scale: str | None = None
    fit_on: Dataset | None = None


def items(value: Names) -> list[str]:
    """A comma list, in which a name that holds a comma is quoted as in CSV."""
    if not isinstance(value, str):
        return [str(item) for item in value]
    if '"' not in value:
        return [item.strip() for item in value.split(",")]
    import csv

    return [item.strip() for item in next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True))]


def state(model: Model, stated: Statements, origin: str = "option") -> Model:
    """Each statement is applied, or agrees with the file, or is a usage error."""
    if stated.activation:
        model = _with_activation(model, items(stated.activation), origin)
    if stated.batchnorm:
        model = _with_batchnorm(model, stated.batchnorm)
    if stated.structure:
        model = model._replace(is_chain_on_trust=False).answered("structure")
        model = model.noting(structure=Fact("plain chain", origin))
    if stated.output_activation:
        model = _with_output(model, stated.output_activation, origin)
    if stated.class_names:
        model = _with_class_names(model, tuple(items(stated.class_names)))
    if stated.feature_names:
        model = _with_feature_names(model, tuple(items(stated.feature_names)))
    if stated.scale or stated.fit_on:
        model = _with_scale(model, (stated.scale or "").strip().lower(), stated.fit_on, origin)
    return model


def only_the_open(model: Model, stated: Statements) -> Statements:
    """The statements on facts that are not yet known of the model."""
    is_scale_open = model.question("scale") or not model.has_scaling
    is_open = {
        "activation": model.question("activation"),
        "batchnorm": model.question("batchnorm"),
        "structure": model.is_chain_on_trust or model.question("structure"),
        "output_activation": not model.output,
        "class_names": not model.class_names
        and all(name.lstrip("-").isdecimal() for name in model.classes or ()),
        "feature_names": not model.feature_names,
        "scale": is_scale_open,
        "fit_on": is_scale_open,
    }
    return Statements(**{name: value for name, value in stated._asdict().items() if is_open[name]})


def with_known_facts(model: Model) -> Model:
    """Fills in what is still open from the table of known models."""
    if not (known := recognise(model)):
        return model
    facts = Statements(known.activation, structure="chain", output_activation=known.output, scale=known.scale)
    model = state(model, only_the_open(model, facts), "known model")
    if model.prepare:
        return model
    return model._replace(prepare=known.prepare).noting(prepare=Fact(known.prepare, "known model"))


def hidden_activations(graph: Graph) -> str:
    """As `--activation` would state them."""
    return as_option(["+".join(map(str, found or [IDENTITY])) for found in graph.activations()[:-1]])


def _contradiction(model: Model, option: str, stated: str, recorded: str) -> NoReturn:
    raise UsageError(f"--{option} is {stated}, but {model.source} records {recorded}. Leave out --{option}.")


def _with_activation(model: Model, names: list[str], origin: str) -> Model:
    graph, stated = model.graph, list(map(Activation.parse, names))
    recorded = graph.activations()[:-1]
    if len(stated) not in (1, len(recorded)):
        raise UsageError(
            f"--activation has {len(stated)} names, but {model.source} has {len(recorded)} hidden layers. "
            "Give one for all, or one for each."
        )
    stated *= len(recorded) if len(stated) == 1 else 1
    dense = [at for at, step in enumerate(graph.steps) if step.operation == "dense"]
    places = [at for at in range(dense[0], dense[-1]) if graph.steps[at].activation]
    if model.options_overrule and len(places) == len(stated):
        steps = list(graph.steps)
        for at, activation in zip(places, stated, strict=True):
            steps[at] = steps[at]._replace(operation=activation.name, parameters=activation.parameters)
        model = model._replace(graph=graph._replace(steps=steps))
    elif not all(map(_agree, stated, recorded)):
        _contradiction(model, "activation", ",".join(names), hidden_activations(graph))
    if model.question("activation"):
        model = model.answered("activation").noting(structure=STATED_CHAIN)
    return model.noting(activation=Fact(",".join(names), origin)) if recorded else model


def _agree(stated: Activation, recorded: list[Activation]) -> bool:
    return all(map(stated.resembles, recorded or [IDENTITY]))


def _with_batchnorm(model: Model, side: str) -> Model:
    steps = list(model.graph.steps)
    if model.question("batchnorm"):
        # A file of arrays alone is read with each batch norm ahead of its layer's activation.
        for at in reversed(range(len(steps) - 1)) if side == "after" else ():
            norm, activation = steps[at : at + 2]
            if norm.operation == "affine" and activation.activation:
                steps[at] = activation._replace(inputs=norm.inputs, output=norm.output)
                steps[at + 1] = norm._replace(inputs=activation.inputs, output=activation.output)
        model = model._replace(graph=model.graph._replace(steps=steps))
        return model.answered("batchnorm").noting(batchnorm=Fact(side, "option"))
    sides = {
        "before" for first, second in pairwise(steps) if first.operation == "affine" and second.activation
    }
    sides |= {
        "after" for first, second in pairwise(steps) if first.activation and second.operation == "affine"
    }
    if folded := model.facts.get("batchnorm"):
        sides = {folded.value}
    if sides != {side}:
        recorded = (
            f"batch norm {' and '.join(sorted(sides))} the activation" if sides else "no batch norm to place"
        )
        _contradiction(model, "batchnorm", side, recorded)
    return model


def _with_output(model: Model, output: str, origin: str) -> Model:
    if model.output not in (None, output) and not model.options_overrule:
        _contradiction(model, "output-activation", output, str(model.output))
    if output != "sigmoid" and model.sizes[-1] == 1:
        raise UsageError("A softmax over a single output is always 1. Leave out --output-activation.")
    model = model._replace(output=output).answered("output-activation")
    return model.noting(output_activation=Fact(output, origin))


def _with_class_names(model: Model, names: tuple[str, ...]) -> Model:
    if not len(names) == len(set(names) - {""}) == model.class_count:
        raise UsageError(f"--class-names needs {model.class_count} different names, not {listing(names)}.")
    # Numbers 0, 1, 2, ... are only the outputs' places, and may stand for folders in any order.
    stored = None if model.has_numbered_classes else model.classes
    for recorded in stored, None if model.options_overrule else model.class_names:
        if names_change_places(names, recorded or ()):
            _contradiction(model, "class-names", listing(names), f"the order {listing(recorded or ())}")
    return model._replace(class_names=names)


def _with_feature_names(model: Model, names: tuple[str, ...]) -> Model:
    if names == (BY_POSITION,):
        return model._replace(feature_names=())
    if not len(names) == len(set(names) - {""}) == model.graph.input_width:
        raise UsageError(
            f"--feature-names needs {model.graph.input_width} different names, not {listing(names)}."
        )
    if not model.options_overrule and names_change_places(names, model.feature_names or ()):
        _contradiction(
            model, "feature-names", listing(names), f"the order {listing(model.feature_names or ())}"
        )
    return model._replace(feature_names=names, needs_header=True)


def _with_scale(model: Model, name: str, fit_on: Dataset | None, origin: str) -> Model:
    if fit_on and name not in FITTED:
        raise UsageError("--fit-on goes with --scale standard or --scale minmax.")
    model = model.answered("scale").noting(scale=Fact(name, origin))
    if name not in FITTED:
        return model._replace(scaling=parse_scale(name))
    # With a question open the model never runs, so this scaling only marks the fact as stated.
    unfitted = model._replace(scaling=NONE)
    if not fit_on:
        return unfitted.asking(FIT_ON)
    from mlp_eval.binding.fitting import fit

    try:
        return model._replace(scaling=fit(name, model, fit_on.open())).noting(
            fit_on=Fact(fit_on.name, origin)
        )
    except MissingFacts as missing:
        return unfitted._replace(questions=(*model.questions, *missing.questions))

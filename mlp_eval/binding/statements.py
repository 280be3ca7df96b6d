"""Applies what a user states about a model, and what the table of known models holds."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from mlp_eval.data.dataset import Dataset
from mlp_eval.errors import MissingFacts, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.activations import IDENTITY, Activation
from mlp_eval.graph.describing import NORMS, hidden_activations, is_plain_chain, structure
from mlp_eval.graph.steps import Step
from mlp_eval.model import BY_POSITION, FILL_STATISTICS, Model, names_change_places
from mlp_eval.scaling import FIT_ON, FITTED, NONE, parse_scale
from mlp_eval.weights.known import recognise

Names = str | Sequence[str]

STATED_CHAIN = Fact("plain chain", "as stated by --activation")


class Statements(NamedTuple):
    activation: Names | None = None
    batchnorm: str | None = None
    structure: str | None = None
    output_activation: str | None = None
    class_names: Names | None = None
    feature_names: Names | None = None
    scale: str | None = None
    scale_columns: Names | None = None
    preprocess: Sequence[str] | None = None
    preprocess_target: str | None = None
    regression: bool | None = None
    fill: str | None = None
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
        if not is_plain_chain(model.graph):
            _contradiction(model, "structure", stated.structure, f"a {structure(model.graph)}")
        model = model._replace(is_chain_on_trust=False).answered("structure")
        model = model.noting(structure=Fact("plain chain", origin))
    if stated.output_activation:
        model = _with_output(model, stated.output_activation, origin)
    if stated.class_names:
        model = _with_class_names(model, tuple(items(stated.class_names)))
    if stated.regression or stated.preprocess_target:
        from mlp_eval.binding.amounts import as_regressor, with_target

        model = as_regressor(model, origin)
        model = with_target(model, stated.preprocess_target, origin) if stated.preprocess_target else model
    return _with_inputs(model, stated, origin)


def _with_inputs(model: Model, stated: Statements, origin: str) -> Model:
    if stated.preprocess:
        from mlp_eval.binding.preparing import with_files

        model = with_files(model, stated.preprocess)
    if stated.feature_names:
        model = _with_feature_names(model, tuple(items(stated.feature_names)))
    if stated.fill:
        from mlp_eval.binding.preparing import with_fill_rule

        model = with_fill_rule(model, items(stated.fill))
    if stated.scale or stated.scale_columns:
        columns = tuple(items(stated.scale_columns or ()))
        model = _with_scale(model, (stated.scale or "").strip().lower(), columns, origin)
    return _with_training_data(model, stated.fit_on) if stated.fit_on else model


def only_the_open(model: Model, stated: Statements) -> Statements:
    """The statements on facts that are not yet known of the model."""
    is_scale_open = model.question("scale") or not model.has_scaling
    is_open = {
        "activation": model.question("activation"),
        "batchnorm": model.question("batchnorm"),
        "structure": model.is_chain_on_trust or model.question("structure"),
        "output_activation": not model.output and model.task != "regression",
        "class_names": not model.class_names
        and all(name.lstrip("-").isdecimal() for name in model.classes or ()),
        "feature_names": not model.feature_names,
        "scale": is_scale_open,
        "scale_columns": is_scale_open,
        "preprocess": is_scale_open and not model.takes_raw_columns,
        "preprocess_target": not model.has_target_units,
        "regression": model.task != "regression",
        "fill": stated.fill and not model.fill_text and _may_lack_numbers(model),
        "fit_on": (is_scale_open and stated.scale) or stated.fill or stated.preprocess_target in FITTED,
    }
    return Statements(**{name: value for name, value in stated._asdict().items() if is_open[name]})


def _may_lack_numbers(model: Model) -> bool:
    from mlp_eval.binding.filling import fillable_inputs

    return bool(fillable_inputs(model))


def with_known_facts(model: Model) -> Model:
    """Fills in what is still open from the table of known models."""
    if not (known := recognise(model)):
        return model
    facts = Statements(known.activation, structure="chain", output_activation=known.output, scale=known.scale)
    model = state(model, only_the_open(model, facts), "known model")
    if model.prepare:
        return model
    return model._replace(prepare=known.prepare).noting(prepare=Fact(known.prepare, "known model"))


def _contradiction(model: Model, option: str, stated: str, recorded: str) -> NoReturn:
    source = f"the code of {model.source}" if "code" in model.facts else model.source
    raise UsageError(f"--{option} is {stated}, but {source} records {recorded}. Leave out --{option}.")


def _with_activation(model: Model, names: list[str], origin: str) -> Model:
    graph, stated = model.graph, list(map(Activation.parse, names))
    if not is_plain_chain(graph):
        found = f"a {structure(graph)} ({hidden_activations(graph)}), which is no plain chain"
        _contradiction(model, "activation", ",".join(names), found)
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
    sides = _batchnorm_sides(steps)
    if folded := model.facts.get("batchnorm"):
        sides = {folded.value}
    if sides != {side}:
        recorded = (
            f"batch norm {' and '.join(sorted(sides))} the activation" if sides else "no batch norm to place"
        )
        _contradiction(model, "batchnorm", side, recorded)
    return model


def _batchnorm_sides(steps: list[Step]) -> set[str]:
    makers = {step.output: step for step in steps}
    links = [(makers[value], step) for step in steps for value in step.inputs if value in makers]
    # A layer norm's factors are an "affine" step too.
    norms = {step.output for step in steps if step.operation == "affine"}
    norms -= {second.output for first, second in links if first.operation in NORMS}
    sides = {"before" for first, second in links if first.output in norms and second.activation}
    return sides | {"after" for first, second in links if first.activation and second.output in norms}


def _with_output(model: Model, output: str, origin: str) -> Model:
    if model.task == "regression":
        _contradiction(model, "output-activation", output, "that it predicts amounts")
    if model.output not in (None, output) and not model.options_overrule:
        _contradiction(model, "output-activation", output, str(model.output))
    if output != "sigmoid" and model.output_width == 1:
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
    model = model.answered("feature-names")
    if names == (BY_POSITION,):
        return model._replace(feature_names=())
    if not len(names) == len(set(names) - {""}) == model.input_width:
        raise UsageError(f"--feature-names needs {model.input_width} different names, not {listing(names)}.")
    if not model.options_overrule and names_change_places(names, model.feature_names or ()):
        _contradiction(
            model, "feature-names", listing(names), f"the order {listing(model.feature_names or ())}"
        )
    model = model._replace(feature_names=names, needs_header=True)
    if not model.unplaced:
        return model
    from mlp_eval.weights.attaching import with_transformers

    return with_transformers(model._replace(unplaced=()), model.unplaced)


def _with_scale(model: Model, name: str, columns: tuple[str, ...], origin: str) -> Model:
    if columns and name not in FITTED:
        raise UsageError("--scale-columns goes with --scale standard or --scale minmax.")
    parts = filter(None, [model.preprocessing, *model.unplaced])
    if name != NONE.name and not columns and (scaler := next((p for p in parts if p.graph.has_scaler), None)):
        raise UsageError(f"{scaler.name} scales the inputs of {model.source} already. Leave out --scale.")
    model = model.answered("scale").noting(scale=Fact(name, origin))
    if name not in FITTED:
        return model._replace(scaling=parse_scale(name))
    model = model.noting(scale_columns=Fact(listing(columns), origin)) if columns else model
    # With a question open the model never runs, so this scaling only marks the fact as stated.
    return model._replace(scaling=NONE, unfitted_scale=name, scale_columns=columns).asking(FIT_ON)


def _with_training_data(model: Model, training: Dataset) -> Model:
    from mlp_eval.binding.fitting import fitted

    if not model.question("fit-on") and model.fill not in FILL_STATISTICS:
        raise UsageError("--fit-on goes with --scale standard or minmax, or with a statistic for --fill.")
    try:
        return fitted(model, training.open())
    except MissingFacts as missing:
        return model._replace(questions=(*model.answered("fit-on").questions, *missing.questions))

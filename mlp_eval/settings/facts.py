"""Each fact comes from an option, else from the file, else from the table of known models."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.activations import FUNCTIONS, IDENTITY, Activation
from mlp_eval.data.dataset import Dataset
from mlp_eval.errors import MissingFacts, Question, UsageError, listing
from mlp_eval.files.faults import reading
from mlp_eval.model import Fact, Layer, Model
from mlp_eval.scaling import FITTED, Scaling, parse_scale
from mlp_eval.settings.inputs import classes_of, fit, wanted_by
from mlp_eval.weights.known import BOOK, recognise
from mlp_eval.weights.network import Choices, Network
from mlp_eval.weights.read import read_network

ORIGINS = ("option", "file", "known model", "default")
ACTIVATION = Question("activation", "the activation of the hidden layers", ", ".join(FUNCTIONS))
BATCHNORM = Question("batchnorm", "whether batch norm runs before or after the activation", "before or after")
FIT_ON = Question(
    "fit-on", "the training data, whose column statistics the scaling uses", "a file or a dataset"
)
# ReLU's rarer cousins are not tried: they often outrank it by a hair on a model that used ReLU.
LIKELY = {
    "activation": ("relu", "sigmoid", "tanh"),
    "batchnorm": ("before", "after"),
}
ALLOWED = {
    "output_activation": ("softmax", "sigmoid"),
    "batchnorm": LIKELY["batchnorm"],
    "layout": ("in-out", "out-in"),
}


class ModelOptions(NamedTuple):
    activation: str | Sequence[str] | None = None
    output_activation: str | None = None
    scale: str | None = None
    fit_on: Dataset | None = None
    batchnorm: str | None = None
    class_names: str | Sequence[str] | None = None
    part: str | None = None
    layout: str | None = None
    layer_order: str | Sequence[str] | None = None
    batchnorm_eps: float | None = None


def _items(value: str | Sequence[str]) -> list[str]:
    """A comma list, in which a name that holds a comma is quoted as in CSV."""
    if not isinstance(value, str):
        return [str(item) for item in value]
    import csv

    return [
        item.strip()
        for item in next(csv.reader([value.replace("\n", " ").replace("\r", " ")], skipinitialspace=True))
    ]


def _read(path: str, options: ModelOptions, fill_only: bool) -> Network:
    order = _items(options.layer_order) if options.layer_order else None
    offered = Choices(options.part, options.layout, order, options.batchnorm_eps)
    choices = Choices(batchnorm_eps=options.batchnorm_eps) if fill_only else offered
    while True:
        try:
            return read_network(path, choices)
        except MissingFacts as missing:
            name = missing.questions[0].option.replace("-", "_")
            if getattr(choices, name) or not getattr(offered, name):
                questions = missing.questions + [ACTIVATION] * (not options.activation and name != "part")
                raise MissingFacts(path, questions) from None
            choices = choices._replace(**{name: getattr(offered, name)})


class Draft:
    """A weights file and the options given with it. With `fill_only`, options never overrule."""

    def __init__(self, path: str, options: ModelOptions, fill_only: bool = False) -> None:
        for name, allowed in ALLOWED.items():
            if getattr(options, name) not in (None, *allowed):
                raise UsageError(f"{name} must be {' or '.join(allowed)}.")
        options = options._replace(scale=options.scale and options.scale.strip().lower())
        if options.fit_on and options.scale not in FITTED:
            raise UsageError("--fit-on goes with --scale standard or --scale minmax.")
        self.network = _read(path, options, fill_only)
        self.path = path
        stages = self.network.stages
        is_book_sized = len(stages) == 3 and stages[0].weights.shape == BOOK.sizes[:2]
        self.known = recognise(self._layers([IDENTITY] * 2, None)) if is_book_sized else None
        self.options = self._without_the_known(options) if fill_only else options

    def _without_the_known(self, options: ModelOptions) -> ModelOptions:
        network = self.network
        known = {
            "activation": self.known or network.knows_activations or len(network.stages) == 1,
            "output_activation": self.known or network.output,
            "scale": self.known or network.scale or network.scaler,
            "class_names": network.class_names,
        }
        known["fit_on"] = known["scale"]
        unset: dict[str, Any] = {name: None for name, is_known in known.items() if is_known}
        return options._replace(**unset)

    @property
    def questions(self) -> list[Question]:
        network, options = self.network, self.options
        has_activation = (
            options.activation or network.knows_activations or self.known or len(network.stages) == 1
        )
        hint = f" (the file mentions {listing(network.mentions)})" if network.mentions else ""
        is_open = (
            (ACTIVATION._replace(about=ACTIVATION.about + hint), not has_activation),
            (BATCHNORM, network.leaves_batchnorm_open and not options.batchnorm),
            (FIT_ON, options.scale in FITTED and options.fit_on is None),
        )
        return [question for question, unanswered in is_open if unanswered]

    def settle(self, data: Dataset | None = None, labelled: bool = True, multilabel: bool = False) -> Model:
        """The model, or an error that names every open fact. `data` serves only to rank the answers."""
        questions = self.questions
        if not questions:
            return self._model(self.options)
        if data is None or FIT_ON in questions:
            raise MissingFacts(self.path, questions)
        from mlp_eval.settings.candidates import missing_facts

        _, model = next(self._variants())
        classes = classes_of(model, data.class_names, data.options.label_offset, multilabel)
        try:
            stream = data.open(wanted_by(model, classes, labelled))
        except MissingFacts as missing:
            raise MissingFacts(f"{self.path} on {data.name}", questions + missing.questions) from None
        stream.close()
        raise missing_facts(self.path, questions, self._variants(), stream)

    def _variants(self) -> Iterator[tuple[dict[str, str], Model]]:
        names = [question.option for question in self.questions]
        likely = {**LIKELY, "activation": dict.fromkeys([*self.network.mentions, *LIKELY["activation"]])}
        for values in product(*(likely[name] for name in names)):
            answers: dict[str, Any] = dict(zip(names, values, strict=True))
            yield answers, self._model(self.options._replace(**answers))

    def _model(self, options: ModelOptions) -> Model:
        network, known = self.network, self.known
        facts = self._facts(options)
        output = facts["output_activation"].value
        if output != "sigmoid" and network.stages[-1].bias.size == 1:
            raise UsageError("A softmax over a single output is always 1. Leave out --output-activation.")
        model = Model(
            self.path,
            self._layers(self._hidden(facts.get("activation")), options.batchnorm),
            output,
            facts,
            scaler=network.scaler,
            scale_hint=network.scale_hint,
            classes=network.classes,
            class_names=tuple(_items(options.class_names or ())) or network.class_names,
            feature_names=network.feature_names,
            input_shape=network.input_shape,
            prepare=network.prepare or (known and known.prepare),
            is_known=bool(known),
        )
        if (names := model.class_names) and not len(names) == len(set(names) - {""}) == model.class_count:
            raise UsageError(
                f"--class-names needs {model.class_count} different names, not {listing(names)}."
            )
        return model._replace(scale=self._scale(model, options))

    def _layers(self, hidden: list[Activation], batchnorm: str | None) -> list[Layer]:
        with reading(self.path), np.errstate(all="ignore"):
            return self.network.fold(hidden, batchnorm)

    def _facts(self, options: ModelOptions) -> dict[str, Fact]:
        network, known, last = self.network, self.known, self.network.stages[-1]
        hidden = [str(stage.activation or IDENTITY) for stage in network.stages[:-1]]
        stored = (
            ",".join(hidden[:1] if len(set(hidden)) == 1 else hidden) if network.knows_activations else None
        )
        usual_output = "sigmoid" if last.bias.size == 1 else "softmax"
        known_scale = known.scale if known and not network.scaler else None
        by_origin = {
            "activation": (",".join(_items(options.activation or ())), stored, known and known.activation),
            "last_activation": (None, last.activation and str(last.activation)),
            "output_activation": (
                options.output_activation,
                network.output,
                known and known.output,
                usual_output,
            ),
            "batchnorm": (options.batchnorm if network.leaves_batchnorm_open else None,),
            "scale": (options.scale, network.scale and network.scale.name, known_scale),
            "fit_on": (options.fit_on.name if options.fit_on else None,),
        }
        facts = {}
        for name, values in by_origin.items():
            if stated := [
                Fact(value, origin) for value, origin in zip(values, ORIGINS, strict=False) if value
            ]:
                facts[name] = stated[0]
        return facts | network.facts

    def _hidden(self, fact: Fact | None) -> list[Activation]:
        count = len(self.network.stages) - 1
        activations = [Activation.parse(name) for name in fact.value.split(",")] if fact else []
        if len(activations) not in (1, count):
            raise UsageError(
                f"--activation has {len(activations)} names, but {self.path} has {count} hidden layers. "
                "Give one for all, or one for each."
            )
        return activations * count if len(activations) == 1 else activations

    def _scale(self, model: Model, options: ModelOptions) -> Scaling | None:
        fact = model.facts.get("scale")
        if fact and options.fit_on:
            return fit(fact.value, options.fit_on.open(wanted_by(model, classes_of(model), labelled=False)))
        return parse_scale(fact.value) if fact and fact.origin != "file" else self.network.scale

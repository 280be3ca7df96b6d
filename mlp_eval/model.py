"""A saved network: its graph, and all else that is known of it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from mlp_eval.errors import Question, UsageError
from mlp_eval.facts import Fact
from mlp_eval.graph.describing import sizes_in_words
from mlp_eval.graph.steps import Graph
from mlp_eval.scaling import Scaling

if TYPE_CHECKING:
    from mlp_eval.graph.preprocessing import LoneEncoder, Preprocessing

BY_POSITION = "by-position"  # as `--feature-names`: the columns go in as the table has them
FILL_STATISTICS = ("median", "mean", "most-frequent")
# These may stay open until there are data.
ANSWERED_IN_A_RUN = ("scale", "fit-on", "output-activation", "threshold", "preprocess-target")


class Model(NamedTuple):
    """What `load_model` returns. A field is None where neither the file nor an option states it."""

    graph: Graph
    source: str = ""
    output: str | None = None  # softmax or sigmoid: what turns the graph's logits into probabilities
    # least-squares: it was fitted to amounts, but those may have been one-hot labels
    task: Literal["multi-label", "regression", "least-squares"] | None = None
    threshold: float | None = None
    preprocessing: "Preprocessing | None" = None  # from a table's columns to the graph's inputs
    unplaced: tuple[
        "Preprocessing", ...
    ] = ()  # transformers of some columns, if only a table can place those
    rival_orders: Mapping[
        str, Sequence[int]
    ] = {}  # of its inputs, where the table's order was taken on trust
    lone_encoders: tuple["LoneEncoder", ...] = ()
    takes_raw_columns: bool = (
        False  # its own pipeline starts from a table, and so holds any scaling there was
    )
    fill: str | None = None  # what goes into the gaps in numbers: a statistic's name, or a number
    fill_by_column: Mapping[str, str] = {}  # what is stated for single columns, of text too
    fill_values: Mapping[str, float] = {}  # that statistic in the training data, by input
    scaling: Scaling | None = None  # what was done to the graph's inputs
    unfitted_scale: str | None = None  # standard or minmax, until there are training data
    scale_columns: tuple[str, ...] = ()  # if that is for some inputs only
    unfitted_target: str | None = None  # likewise, for its target
    has_target_units: bool = False  # its outputs are known to be amounts in the target's own units
    target_doubt: Question | None = None  # asked only if its outputs look scaled
    label_names: tuple[str, ...] = ()  # the columns that held its labels
    classes: tuple[str, ...] | None = None  # the labels that it was trained on
    class_names: tuple[str, ...] | None = None  # for people
    feature_names: tuple[str, ...] | None = None  # empty where the inputs are stated to go by position
    needs_header: bool = False  # its feature names do not tell the order of a table without one
    input_shape: tuple[int, ...] | None = None
    prepare: str | None = None  # how images are made to fit
    is_chain_on_trust: bool = False  # the file could not have shown a skip connection
    options_overrule: bool = False  # else an option that contradicts the file is an error
    facts: Mapping[str, Fact] = {}  # for the report: those that are no field, or did not come from the file
    questions: tuple[Question, ...] = ()  # the facts that the file leaves open

    @property
    def sizes(self) -> list[int]:
        """The number of the first dense layer's inputs, then the width of each."""
        shapes = [step.parameters["weights"].shape for step in self.graph.dense_steps]
        return [shapes[0][0], *(outputs for _, outputs in shapes)]

    @property
    def sizes_text(self) -> str:
        if self.graph.is_chain:
            return sizes_in_words(self.sizes, None)
        return sizes_in_words([self.graph.input_width, *self.sizes[1:]], self.output_width)

    @property
    def input_width(self) -> int:
        """How many columns it takes from the data."""
        return (self.preprocessing or self).graph.input_width

    @property
    def output_width(self) -> int:
        return self.graph.widths()[self.graph.output]

    @property
    def class_count(self) -> int:
        return max(2, self.output_width)

    @property
    def has_numbered_classes(self) -> bool:
        """Whether its labels, as far as is known, are just 0, 1, 2, ..."""
        return self.classes in (None, tuple(map(str, range(self.class_count))))

    @property
    def input_names(self) -> tuple[str, ...]:
        """Its feature names, else those of the table that its scaling was fitted on."""
        if self.feature_names is not None:
            return self.feature_names
        return (self.scaling and self.scaling.columns) or ()

    @property
    def has_scaling(self) -> bool:
        """Whether one is stated for it, or it scales its own input."""
        return bool(self.scaling) or self.scales_itself

    @property
    def scales_itself(self) -> bool:
        parts = filter(None, [self.preprocessing, *self.unplaced])
        return self.graph.has_scaler or any(part.graph.has_scaler for part in parts)

    @property
    def records_classes(self) -> bool:
        """Whether it cannot be taken for a regressor. A last sigmoid may be part of an amount."""
        return self.output == "softmax" or bool(self.classes) or self.task == "multi-label"

    def predicting_amounts(self, origin: str) -> "Model":
        """As a regressor. A last sigmoid, which keeps a scaled amount within 0..1, becomes a step."""
        graph = self.graph.followed_by(self.output, "output") if self.output else self.graph
        model = self._replace(graph=graph, output=None, task="regression").answered("output-activation")
        return model.noting(task=Fact("regression", origin))

    @property
    def undoes_target(self) -> bool:
        """Whether its graph ends in steps that bring the outputs to the target's units."""
        last = self.graph.steps[-1]
        return (
            self.has_target_units
            and last.operation != "dense"
            and len(last.inputs) == 1
            and not last.activation
        )

    @property
    def fill_text(self) -> str:
        """As `--fill` would state it."""
        return ",".join(filter(None, [self.fill, *map("=".join, self.fill_by_column.items())]))

    def noting(self, **facts: Fact) -> "Model":
        return self._replace(facts={**self.facts, **facts})

    def asking(self, question: Question) -> "Model":
        """The model with one more open fact. A later question for an option replaces the earlier one."""
        return self._replace(questions=(*self.answered(question.option).questions, question))

    def answered(self, option: str) -> "Model":
        return self._replace(questions=tuple(each for each in self.questions if each.option != option))

    def question(self, option: str) -> Question | None:
        return next((each for each in self.questions if each.option == option), None)

    def __repr__(self) -> str:
        facts = "".join(f", {name}={fact.value}" for name, fact in self.facts.items())
        return f"Model({self.sizes_text}{facts})"


def names_change_places(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether a name that both lists have, in any letter case, stands in two different places."""
    places = {name.casefold(): at for at, name in enumerate(second)}
    is_moved = (places.get(name.casefold(), at) != at for at, name in enumerate(first))
    return tuple(first) != tuple(second) and any(is_moved)


def feature_names_question(hint: str) -> Question:
    values = f"a comma list of the table's columns, in the order of the inputs; or {BY_POSITION}"
    return Question("feature-names", "which column is which input", values, hint)


def unplaced_question(model: Model) -> Question:
    names = ", ".join(part.name for part in model.unplaced)
    return feature_names_question(f"{names} gives only some inputs, and the model does not name its own")


def expect_models(*models: object) -> None:
    for model in models:
        if not isinstance(model, Model):
            raise UsageError(f"The model is a {type(model).__name__}. Pass what load_model(path) returns.")

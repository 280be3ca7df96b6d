"""Puts saved transformers ahead of a model. Columns go from one to the next by name, or else by position."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from mlp_eval.errors import FileError, listing
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.graph.preprocessing import LoneEncoder, Preprocessing
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.weights.builder import validated

Names = tuple[str, ...] | None
ON_GAPS_AND_CATEGORIES = {"fill", "mark-gaps", "is-gap", "recode"}


def with_preprocessing(model: Model, part: Preprocessing) -> Model:
    """The model behind preprocessing that gives exactly its inputs, in their order."""
    if model.preprocessing:
        builder = ColumnBuilder()
        between = builder.inline(part, builder.inputs(part.inputs, part.graph.input_width))
        outputs = builder.inline(model.preprocessing, between)
        part = builder.finish(f"{part.name}, {model.preprocessing.name}", outputs)
    for at in part.carried.values():
        if at in part.categories and part.categories[at].names:
            name = part.inputs[at] if part.inputs else f"column {at}"
            raise FileError(f"{name} is still text after {part.name}, and no encoder follows.")
    model = model._replace(feature_names=part.inputs, preprocessing=part)
    if part.graph.input_width != model.graph.input_width:
        model = model._replace(input_shape=None)
    validated(model)
    # A plain chain on numbers joins the network, so that pixels are scaled ahead of a PCA and not after it.
    is_for_tables = part.categories or ON_GAPS_AND_CATEGORIES & {step.operation for step in part.graph.steps}
    if is_for_tables or model.scaling or not part.graph.is_chain:
        return model
    return model._replace(graph=_ahead_of(model.graph, part.graph), preprocessing=None)


def as_one_pipeline(model: Model, part: Preprocessing) -> Model:
    """For preprocessing that was saved as part of the model, and may hold the whole way from a table."""
    starts_from_table = bool(part.categories) or not part.graph.is_chain
    return with_preprocessing(model, part)._replace(takes_raw_columns=starts_from_table)


def _ahead_of(network: Graph, chain: Graph) -> Graph:
    """Plain scalers all become "scale" steps, the one form that is folded and that weights format 1 holds."""
    whole = list(range(chain.input_width))
    if len(chain.steps) == 1 and np.array_equal(chain.steps[0].parameters.get("columns", ()), whole):
        return network
    if not all(step.operation in ("scale", "stretch") for step in chain.steps):
        return chain.then(network)
    for operation, name, parameters, *_ in reversed(chain.steps):
        if operation == "stretch":
            factor, offset = parameters["factor"], parameters["offset"]
            parameters = {"shift": -offset / factor, "divisor": 1 / factor}
        network = network.preceded_by("scale", name, **parameters)
    return network


def with_transformers(model: Model, transformers: Sequence[Preprocessing | LoneEncoder]) -> Model:
    """They are in the order in which they ran. What only a table can place is kept for binding."""
    encoders = tuple(each for each in transformers if isinstance(each, LoneEncoder))
    parts = [each for each in transformers if isinstance(each, Preprocessing)]
    model = model._replace(lone_encoders=(*encoders, *model.lone_encoders))
    if not parts:
        return model
    # A scaler that was fitted on an array of all inputs joins the model, and those of some columns go ahead.
    for at, (before, part) in reversed(list(enumerate(pairwise(parts), 1))):
        if before.inputs and not part.inputs and before.output_width < part.graph.input_width:
            return with_transformers(with_transformers(model, parts[at:]), parts[:at])
    if not model.feature_names and parts[-1].inputs and parts[-1].output_width < model.input_width:
        return model._replace(unplaced=(*parts, *model.unplaced))
    whole = joined(parts, model.feature_names or None, model.input_width)
    if whole.inputs == parts[0].inputs:
        return with_preprocessing(model, whole)
    # Data without a header can be taken only if some part lists all the columns, and so shows their order.
    for names in *(part.inputs for part in parts), model.feature_names:
        if names and set(names) == set(whole.inputs or ()):
            return with_preprocessing(model, _with_inputs_in_order(whole, names))
    return with_preprocessing(model, whole)._replace(needs_header=bool(whole.inputs))


def _with_inputs_in_order(part: Preprocessing, names: tuple[str, ...]) -> Preprocessing:
    builder = ColumnBuilder()
    columns = {name: builder.input(name) for name in names}
    return builder.finish(part.name, builder.inline(part, [columns[name] for name in part.inputs or ()]))


def joined(parts: Sequence[Preprocessing], names: Names, width: int) -> Preprocessing:
    """The parts as one, which gives `width` columns: those of these names, or else the last part's."""
    builder, wanted = ColumnBuilder(), _names_wanted(parts, names, width)
    table: dict[str, Column] = {}  # as it stands after the parts so far
    given: list[Column] = []
    outputs: list[set[Column]] = []
    taken: set[Column] = set()
    for at, (taker, count) in enumerate(
        [*((p.name, p.graph.input_width) for p in parts), ("the model", width)]
    ):
        later = {name for names in wanted[at:] for name in names or ()}
        if at and _goes_by_position(parts[at - 1], given, wanted[at], later, count):
            if len(given) != count:
                raise FileError(
                    f"{parts[at - 1].name} gives {len(given)} columns, but {taker} takes {count}."
                )
            columns = given
        elif wanted[at]:
            columns = [_column(builder, table, name) for name in wanted[at] or ()]
        else:
            columns = builder.inputs(None, count)
        taken.update(columns, _dummy_sources(builder, table, wanted[at] or ()))
        if at < len(parts):
            given = _named_like(parts[at], builder.inline(parts[at], columns), columns)
            table.update({column.name: column for column in given if column.name})
            outputs.append(set(given))
    for part, made in zip(parts, outputs, strict=True):
        if not made & taken:
            gives = listing(part.outputs or part.inputs or (), 4)
            raise FileError(f"{part.name} gives {gives}, which nothing after it takes.")
    return builder.finish(", ".join(part.name for part in parts), columns)


def _names_wanted(parts: Sequence[Preprocessing], names: Names, width: int) -> list[Names]:
    """For each part and then the model. A scaler fitted on an array has the names of what follows."""
    wanted = [names]
    for part in reversed(parts):
        is_in_place = not part.inputs and part.keeps_columns and part.graph.input_width == width
        wanted.insert(0, wanted[0] if is_in_place and part is parts[0] else part.inputs)
        width = part.graph.input_width
    return wanted


def _goes_by_position(
    before: Preprocessing, given: list[Column], names: Names, later: set[str], count: int
) -> bool:
    """Whether a part takes just what the one before gives, as when PCA's columns were renamed PC1, PC2."""
    if not names:
        return True
    if len(given) != count or (before.keeps_columns and all(column.name for column in given)):
        return False
    return all(
        column.name == name or column.name not in later for column, name in zip(given, names, strict=True)
    )


def _named_like(part: Preprocessing, outputs: list[Column], inputs: list[Column]) -> list[Column]:
    if not part.keeps_columns:
        return outputs
    return [
        output._replace(name=output.name or old.name) for output, old in zip(outputs, inputs, strict=True)
    ]


def _column(builder: ColumnBuilder, table: dict[str, Column], name: str) -> Column:
    if name not in table:
        sources = _dummy_sources(builder, table, [name])
        table[name] = builder.dummy(sources[0], name) if sources else builder.input(name)
    return table[name]


def _dummy_sources(builder: ColumnBuilder, table: dict[str, Column], names: Iterable[str]) -> list[Column]:
    """The columns of text that an imputer has filled, and that a name such as Embarked_S is made from."""
    prefixes = (name[:at] for name in names for at, letter in enumerate(name) if letter == "_")
    return [table[prefix] for prefix in prefixes if prefix in table and builder.holds_text(table[prefix])]

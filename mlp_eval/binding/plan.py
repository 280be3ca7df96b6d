"""What binding gives: a model and its way through the data, with nothing left to decide."""

from typing import NamedTuple

from mlp_eval.arrays import Array, Rows
from mlp_eval.binding.selection import Selection
from mlp_eval.errors import FileError, UsageError
from mlp_eval.facts import Fact
from mlp_eval.files.faults import reading
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.tasks.task import Task

MOST_BATCH_VALUES = 32_000_000


class RunOptions(NamedTuple):
    """What is stated for a run, and so for every model in it."""

    labelled: bool
    threshold: float | None = None
    multilabel: bool | None = None  # None leaves it to each model's file


class Plan(NamedTuple):
    model: Model
    graph: Graph  # the model's, behind the scaling that these data need
    task: Task
    selection: Selection
    pixel_range: int | None  # that every row must keep to, because the scaling rests on it
    is_unscaled_on_trust: bool
    model_facts: dict[str, Fact]
    data_facts: dict[str, Fact]
    labels_source: str  # for messages

    def targets(self, labels: Array, rows: Rows) -> Array:
        with reading(self.labels_source):
            try:
                return self.task.targets(labels, rows)
            except (FileError, UsageError) as error:
                raise type(error)(" ".join([str(error), *self._advice_on_labels()])) from None

    def _advice_on_labels(self) -> list[str]:
        model, column, advice = self.model, self.selection.inferred_label_column, []
        if column:
            advice.append(f"The labels were taken from column {column}: see --label-column.")
        could_be_amounts = model.output is None or (model.output == "sigmoid" and not model.classes)
        if could_be_amounts and not model.task:
            advice.append("If the model predicts amounts, use --regression.")
        return advice


def rows_with_room(graph: Graph, wanted: int) -> int:
    """The rows for a batch. Branches may be very wide, or very many, with no parameters to show for it."""
    if graph.is_chain:
        return wanted
    return max(1, min(wanted, MOST_BATCH_VALUES // sum(graph.widths().values())))

"""The outcome of an evaluation: what it holds for every task."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from mlp_eval.facts import Fact

if TYPE_CHECKING:
    from mlp_eval.categories import Categories

FORMAT = 1
LISTED = 5  # mistakes, confusions and worst rows
GALLERY = 36  # of those rows on the HTML page
COMMON_FIGURES = ("samples", "batch_size", "rows_per_second")


class Setup(NamedTuple):
    """What was evaluated, and under which settings."""

    model: str
    layers: list[int]  # the number of inputs, then the width of each dense layer
    graph_outputs: int | None  # where the network branches, so that its last layer need not be its output
    model_facts: dict[str, Fact]
    data: str
    split: str | None
    data_facts: dict[str, Fact]
    batch_size: int
    rows: int | None  # where it is known ahead
    image_shape: tuple[int, ...] | None
    feature_names: tuple[str, ...] | None
    files: list[str] | None  # where each row is a file
    input_width: int  # of the features, as the data have them
    categories: Mapping[int, "Categories"]  # for the features that are codes of text
    # The pass counts these up, by column.
    gaps: Counter[str]
    unseen: Counter[str]  # cells with a category that the model does not know

    def row_name(self, row: int) -> str:
        return self.files[row] if self.files else f"{self.data}:{row}"


class Result(ABC):
    """Each key of `to_dict()` is an attribute too. An undefined figure is None."""

    format = FORMAT
    task: str

    def __init__(self, setup: Setup, samples: int, seconds: float) -> None:
        self.setup, self.samples = setup, samples
        self.model = {"source": setup.model, "layers": setup.layers, **plain(setup.model_facts)}
        counts = {"gaps": setup.gaps, "unseen_categories": setup.unseen}
        self.data = {
            "source": setup.data,
            "split": setup.split,
            **plain(setup.data_facts),
            **{key: dict(by_count(counter)) for key, counter in counts.items() if counter.total()},
        }
        self.batch_size = setup.batch_size
        self.rows_per_second = samples / seconds
        self.notes: list[str] = []

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--format json` prints them."""
        return {
            **self._attributes("format", "task", "model", "data", "samples"),
            **self._entries(),
            **self._attributes("batch_size", "rows_per_second", "notes"),
        }

    @abstractmethod
    def _entries(self) -> dict[str, Any]: ...

    def _attributes(self, *names: str) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in names}


def by_count(counts: Counter[str]) -> list[tuple[str, int]]:
    """The commonest first. Ties go by name, since threads count in no fixed order."""
    return sorted((+counts).items(), key=lambda pair: (-pair[1], pair[0]))


def plain(value: Any) -> Any:
    """Named tuples as dicts, and other tuples as lists."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value

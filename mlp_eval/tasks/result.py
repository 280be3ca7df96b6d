"""The outcome of an evaluation: the figures that every kind of classification has."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.facts import Fact
from mlp_eval.metrics import ratios
from mlp_eval.metrics.samples import Samples

if TYPE_CHECKING:
    from mlp_eval.categories import Categories
    from mlp_eval.metrics.curves import Curve

FORMAT = 1
LISTED = 5  # mistakes and confusions


class Setup(NamedTuple):
    """What was evaluated, and under which settings."""

    model: str
    layers: list[int]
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


class Mistake(NamedTuple):
    row: int
    source: str
    label: str | list[str]
    prediction: str | list[str]
    confidence: float


class Boundary(NamedTuple):
    """The predicted class over a grid that covers the points of a model with two inputs."""

    low: Array
    high: Array
    classes: Array  # by second input, then by first
    points: Samples


class Exhibits(NamedTuple):
    """The rows that the HTML report shows."""

    mistakes: Samples | None
    cells: Samples | None
    boundary: Boundary | None = None


class Result:
    """Attributes have the names of the keys in `to_dict()`. An undefined figure is None."""

    confusion_matrix: Array
    log_loss: float | None
    macro: dict[str, float | None]

    def __init__(
        self, setup: Setup, samples: int, correct: int, classes: list[ratios.ClassFigures], seconds: float
    ) -> None:
        self.setup = setup
        self.samples, self.correct = samples, correct
        self.accuracy = correct / samples
        self.accuracy_interval = ratios.wilson_interval(correct, samples) or (0.0, 1.0)
        self.classes = classes
        self.weighted = ratios.average(classes, [each.support for each in classes])
        self.rows_per_second = samples / seconds
        self.binary: ratios.ClassFigures | None = None  # of two classes, the second: the positive one
        self.notes: list[str] = []
        self.mistakes: list[Mistake] = []
        self.curves: list[Curve] | None = None
        self.exhibits: Exhibits | None = None

    @property
    def most_confident_mistakes(self) -> list[int]:
        return [mistake.row for mistake in self.mistakes[:LISTED]]

    @property
    def areas(self) -> dict[str, float | None]:
        """`roc_auc_macro` and `average_precision_macro`; with two classes, also both for the positive one."""
        areas: dict[str, float | None] = {}
        for key in ("roc_auc", "average_precision") if self.curves else ():
            values = [getattr(curve, key) for curve in self.curves or ()]
            areas |= {key: values[1]} if self.binary else {}
            areas[f"{key}_macro"] = ratios.mean_of_defined(values)
        return areas

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--format json` prints them."""
        setup = self.setup
        document = {
            "format": FORMAT,
            "model": {"source": setup.model, "layers": setup.layers, **plain(setup.model_facts)},
            "data": {"source": setup.data, "split": setup.split, **plain(setup.data_facts)},
            **self._attributes("samples", "correct", "accuracy", "accuracy_interval", "log_loss"),
            "classes": self._class_entries(),
            **self._attributes("macro", "weighted"),
            "confusion_matrix": self.confusion_matrix.tolist(),
            **self._task_entries(),
            **self.areas,
            **self._attributes("most_confident_mistakes"),
            "mistakes": plain(self.mistakes[:LISTED]),
            "batch_size": setup.batch_size,
            **self._attributes("rows_per_second", "notes"),
        }
        if self.curves:
            document["curves"] = [
                {
                    "name": each.name,
                    "roc": curve.roc.tolist(),
                    "precision_recall": curve.precision_recall.tolist(),
                }
                for each, curve in zip(self.classes, self.curves, strict=True)
            ]
        return document

    def _task_entries(self) -> dict[str, Any]:
        return {}

    def _attributes(self, *names: str) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in names}

    def _class_entries(self) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = plain(self.classes)
        for entry, curve in zip(entries, self.curves or (), strict=False):
            entry |= {"roc_auc": curve.roc_auc, "average_precision": curve.average_precision}
        return entries

    def __repr__(self) -> str:
        return f"Result(accuracy={self.accuracy:.4f}, correct={self.correct}, samples={self.samples})"


def plain(value: Any) -> Any:
    """Named tuples as dicts, and other tuples as lists."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value

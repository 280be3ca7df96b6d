"""The outcome of an evaluation: every figure, derived from the counts."""

from typing import TYPE_CHECKING, Any, NamedTuple

from mlp_eval.activations import Array
from mlp_eval.metrics import ratios
from mlp_eval.metrics.counts import Counts
from mlp_eval.metrics.samples import Samples
from mlp_eval.model import Fact

if TYPE_CHECKING:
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
    boundary: Boundary | None
    image_shape: tuple[int, ...] | None
    feature_names: tuple[str, ...] | None
    files: list[str] | None


class Result:
    """Attributes have the names of the keys in `to_dict()`. An undefined figure is None."""

    def __init__(self, setup: Setup, names: list[str], counts: Counts, seconds: float) -> None:
        self.setup = setup
        self.samples, self.correct = counts.samples, counts.correct
        self.accuracy = self.correct / self.samples
        self.accuracy_interval = ratios.wilson_interval(self.correct, self.samples) or (0.0, 1.0)
        self.output_losses = [ratios.ratio(loss, self.samples) for loss in counts.loss.tolist()]
        self.log_loss = None if None in self.output_losses else ratios.mean_of_defined(self.output_losses)
        self.confusion_matrix = counts.confusion
        self.is_multilabel = counts.confusion.ndim == 3
        self.rows_per_second = self.samples / seconds
        columns = (column.tolist() for column in counts.one_against_rest())
        self.classes = list(map(ratios.class_figures, names, *columns))
        # scikit-learn leaves out a class that is in neither the labels nor the predictions.
        is_counted = [self.is_multilabel or each.f1 is not None for each in self.classes]
        self.macro = ratios.average(self.classes, is_counted)
        self.weighted = ratios.average(self.classes, [each.support for each in self.classes])
        self.top_k = counts.top_k
        self.top_k_accuracy = counts.in_top_k / self.samples if self.top_k else None
        self.balanced_accuracy = self.mcc = self.ece = self.elementwise_accuracy = None
        self.calibration: list[ratios.Bin] = []
        self.confusions: list[tuple[int, int, int]] = []
        if self.is_multilabel:
            self.elementwise_accuracy = sum(each.tp + each.tn for each in self.classes) / (
                self.samples * len(names)
            )
        else:
            self.balanced_accuracy = ratios.mean_of_defined([each.recall for each in self.classes])
            self.mcc = ratios.matthews(self.classes)
            self.ece, self.calibration = ratios.calibration(counts.bins)
            self.confusions = ratios.commonest_confusions(counts.confusion, LISTED)
        self.mistakes: list[Mistake] = []
        self.curves: list[Curve] | None = None
        self.exhibits: Exhibits | None = None

    @property
    def binary(self) -> ratios.ClassFigures | None:
        """With two classes, the figures of the second, which is the positive one."""
        return self.classes[1] if len(self.classes) == 2 and not self.is_multilabel else None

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

    @property
    def notes(self) -> list[str]:
        commonest = max(each.support for each in self.classes) / self.samples
        is_doubtful = self.accuracy <= commonest or (
            self.samples >= 1000 and self.accuracy_interval[0] <= commonest
        )
        if self.is_multilabel or self.correct == self.samples or not is_doubtful:
            return []
        return [
            f"This is no better than always naming the commonest class ({commonest:.2%}). Usual causes: a "
            "wrong --scale or --activation, the wrong label column or class order, transposed or inverted "
            "images, or a model that was trained on other data."
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--format json` prints them."""
        setup, names = self.setup, [each.name for each in self.classes]
        document = {
            "format": FORMAT,
            "model": {"source": setup.model, "layers": setup.layers, **_plain(setup.model_facts)},
            "data": {"source": setup.data, "split": setup.split, **_plain(setup.data_facts)},
            **self._attributes("samples", "correct", "accuracy", "accuracy_interval", "log_loss"),
            "classes": self._class_dicts(),
            **self._attributes("macro", "weighted"),
            "confusion_matrix": self.confusion_matrix.tolist(),
        }
        if self.is_multilabel:
            document |= {"exact_match_accuracy": self.accuracy, **self._attributes("elementwise_accuracy")}
        else:
            document |= self._attributes("balanced_accuracy", "mcc", "ece", "calibration")
            document["confusions"] = [
                {"label": names[true], "prediction": names[predicted], "count": count}
                for true, predicted, count in self.confusions
            ]
        if self.binary:
            document["binary"] = _plain(self.binary)
        if self.top_k:
            document[f"top{self.top_k}_accuracy"] = self.top_k_accuracy
        document |= self.areas | self._attributes("most_confident_mistakes")
        document |= {"mistakes": _plain(self.mistakes[:LISTED]), "batch_size": setup.batch_size}
        document |= self._attributes("rows_per_second", "notes")
        if self.curves:
            document["curves"] = [
                {"name": name, "roc": curve.roc.tolist(), "precision_recall": curve.precision_recall.tolist()}
                for name, curve in zip(names, self.curves, strict=True)
            ]
        return document

    def _attributes(self, *names: str) -> dict[str, Any]:
        return {name: _plain(getattr(self, name)) for name in names}

    def _class_dicts(self) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = _plain(self.classes)
        for index, entry in enumerate(entries):
            if self.is_multilabel:
                entry["log_loss"] = self.output_losses[index]
            if self.curves:
                entry["roc_auc"], entry["average_precision"] = self.curves[index][:2]
        return entries

    def __repr__(self) -> str:
        return f"Result(accuracy={self.accuracy:.4f}, correct={self.correct}, samples={self.samples})"


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value

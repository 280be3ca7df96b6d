"""What follows an ONNX graph's scores. Every output must be a form of one answer."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NoReturn

import numpy as np

from mlp_eval.errors import listing
from mlp_eval.weights.builder import OUTPUTS, Builder
from mlp_eval.weights.onnx import indexing, shapes
from mlp_eval.weights.onnx.constants import Constants, encoded
from mlp_eval.weights.onnx.file import DOUBLE, FLOAT, INT32, INT64, STRING, type_name
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.tensors import label_text, refuse

Form = Literal[
    "logits",
    "probabilities",
    "logarithms",  # of the probabilities
    "complements",  # 1 - p
    "pairs",  # [1 - p, p]
    "positive",  # the probability of the second of two classes
    "excerpt",  # one class's probability, or the highest scores
    "index",  # of the likeliest class
    "label",
    "passes",  # whether each probability passes the threshold
    "fails",
]
Value = tuple[Form, Shape]
PARTIAL = ("complements", "excerpt", "fails")  # these are outputs only beside a form that tells it all
RANKED = ("logits", "probabilities", "logarithms", "pairs")
# Whether a comparison is true above its bound, and whether the bound itself counts as above.
COMPARISONS = {
    "Greater": (True, False),
    "GreaterOrEqual": (True, True),
    "Less": (False, True),
    "LessOrEqual": (False, False),
    "Binarizer": (True, False),
    "Round": (True, False),
}
# Past the last layer, these make an answer of the scores.
ENDINGS = {*COMPARISONS, "ArgMax", "TopK", "ReduceMax", "ZipMap", "Normalizer"}
LABEL_TYPES = (FLOAT, DOUBLE, INT32, INT64, STRING)


class Answers:
    """Works out which form of the scores each value is, and what those forms record about the model."""

    def __init__(self, builder: Builder, constants: Constants, scores: str) -> None:
        """The scores are the builder's current value."""
        self.builder, self.constants, self.shapes = builder, constants, constants.shapes
        self.width = self.shapes[scores].width
        self.class_count = max(2, self.width)
        last = builder.maker.operation if builder.maker else ""
        self.output = OUTPUTS.get(last)
        form: Form = "logarithms" if last == "log-softmax" else "probabilities" if self.output else "logits"
        self.forms = {scores: form}
        self.recorded: dict[str, Any] = {}

    def read(self, nodes: Sequence[Node], results: Sequence[str]) -> dict[str, Any]:
        """The fields of `Model` that these operations record."""
        for node in nodes:
            for name, value in zip(node.outputs, self._values(node), strict=False):
                self.forms[name], self.shapes[name] = value
        for name in results:
            self._expect_answer(name)
        if all(self.forms.get(name, "excerpt") in PARTIAL for name in results):
            refuse(f"The output {listing(results)}", "is only a part of the scores")
        is_ranked = "index" in self.forms.values()
        if is_ranked and (
            "task" in self.recorded or not math.isclose(self.recorded.get("threshold", 0.5), 0.5)
        ):
            refuse("A graph with both a threshold and a likeliest class", "gives several answers")
        if self.output == "softmax" and "task" in self.recorded:
            refuse("A graph with both a softmax and a threshold for each class", "gives several answers")
        return self.recorded

    def _expect_answer(self, name: str) -> None:
        if name not in self.forms:  # skl2onnx can give the list of classes as an output
            labels = self.constants[name]
            if labels.dtype.kind not in "iOS" or labels.size != self.class_count:
                refuse(f"The output {name}", "does not come from the input")
            self._name_classes(f"The output {name}", labels.ravel().tolist())
            return
        shape = self.shapes[name]
        if (
            shape.width > 1
            and len(shape.sizes) > 1
            and not any(map(shape.spans_a_row, range(len(shape.sizes))))
        ):
            refuse(f"The output {name}", "holds several sets of scores for each row")

    def _values(self, node: Node) -> list[Value]:
        source = next((name for name in node.operands if name in self.forms), "")
        if not source:
            self._refuse(node)
        form, shape = self.forms[source], self.shapes[source]
        if node.op in COMPARISONS:
            return [(self._compare(node, source), shape)]
        if node.op in ("Gather", "ArrayFeatureExtractor") and source == node.inputs[1]:
            if form != "index" and (form, shape.width) != ("passes", 1):
                self._refuse(node)
            self._name_classes(node.title, self.constants[node.inputs[0]].ravel().tolist())
            return [("label", shape)]
        if node.op == "Sub" and form == "probabilities" and source == node.inputs[1] != node.inputs[0]:
            if node.inputs[0] in self.forms or not np.all(self.constants[node.inputs[0]] == 1):
                self._refuse(node)
            return [("complements", shape)]
        if source != node.inputs[0]:
            self._refuse(node)
        if node.op in ("ArgMax", "TopK", "ReduceMax") and form in RANKED and shape.width == self.class_count:
            return self._rank(node, shape)
        return [self._convert(node, form, shape)]

    def _convert(self, node: Node, form: Form, shape: Shape) -> Value:
        match node.op, form:
            case op, _ if op in shapes.RESHAPES:
                return form, shapes.reshaped(node, shape, self.constants.reshaping(node))
            case "Identity", _:
                return form, shape
            case "Cast", _:
                to, is_number = node.attributes["to"], form not in ("index", "label")
                exact = self.constants.float_types if is_number else LABEL_TYPES
                if to not in exact and form not in ("passes", "fails"):
                    refuse(node.title, f"rounds the values to {type_name(to)}")
                return form, shape
            case (("Softmax" | "LogSoftmax"), "logits") if self.output != "sigmoid":
                shapes.expect_softmax_of_rows(node, shape)
                self.output = self.recorded["output"] = "softmax"
                return "probabilities" if node.op == "Softmax" else "logarithms", shape
            case "Sigmoid", "logits" if self.output != "softmax":
                self.output = self.recorded["output"] = "sigmoid"
                return "probabilities", shape
            case ("Log", "probabilities") | ("Exp", "logarithms"):
                return "logarithms" if node.op == "Log" else "probabilities", shape
            case "Normalizer", ("probabilities" | "pairs") if node.attributes["norm"] == b"L1":
                shapes.expect_rows_of_a_matrix(node, shape)
                if form == "probabilities" and self.output == "sigmoid":
                    self._share_out_sigmoids(node)
                return form, shape
            case "Not", ("passes" | "fails"):
                return "fails" if form == "passes" else "passes", shape
            case "Concat", "complements" if [*map(self.forms.get, node.inputs[1:])] == ["probabilities"]:
                shapes.expect_whole_rows(node, shape, node.attributes["axis"])
                return "pairs", shape.with_width(2 * shape.width, node.attributes["axis"])
            case "ZipMap", _ if form in RANKED:
                labels = node.attributes.get("classlabels_strings") or node.attributes["classlabels_int64s"]
                self._name_classes(node.title, labels)
                return form, shape
            case "LabelEncoder", "index":
                self._name_classes(node.title, encoded(node, range(self.class_count)))
                return "label", shape
            case (("Gather" | "Slice"), _) if form in RANKED:
                return self._pick(node, form, shape)
        self._refuse(node)

    def _share_out_sigmoids(self, node: Node) -> None:
        """One against the rest: sigmoids divided by their sum are the softmax of their logarithms."""
        builder = self.builder
        if builder.maker and builder.maker.operation == "sigmoid":
            builder.current = builder.maker.inputs[0]
        builder.add_line(node.title, -1)
        builder.add("softplus", node.title)
        builder.add_line(node.title, -1)
        self.output = self.recorded["output"] = "softmax"

    def _rank(self, node: Node, shape: Shape) -> list[Value]:
        axes = self.constants.integers(node, "axes", 1) if node.op == "ReduceMax" else None
        axis = axes[0] if axes else node.attributes.get("axis", -1 if node.op == "TopK" else 0)
        shapes.expect_whole_rows(node, shape, axis)
        best = shape.with_width(1, axis) if node.attributes.get("keepdims", 1) else shape.without(axis)
        if node.op == "TopK":
            return [("excerpt", best), ("index", best)]
        return [("index" if node.op == "ArgMax" else "excerpt", best)]

    def _pick(self, node: Node, form: Form, shape: Shape) -> Value:
        """One column of the scores."""
        self._expect_answer(node.inputs[0])
        ((columns, picked),) = indexing.picked(node, shape, self.constants)
        if columns.size != 1 or (shape.width > 1 and form not in ("probabilities", "pairs")):
            refuse(node.title, "picks some of the scores")
        if shape.width == 1:
            return form, picked
        is_of_two_classes = shape.width == 2 and (form == "pairs" or self.output == "softmax")
        return "positive" if is_of_two_classes and columns.item() == 1 else "excerpt", picked

    def _compare(self, node: Node, source: str) -> Form:
        form, (is_above, is_inclusive) = self.forms[source], COMPARISONS[node.op]
        bound = 0.5 if node.op == "Round" else node.number("threshold", 0)
        if len(node.inputs) == 2:
            is_reversed = source == node.inputs[1]
            if (other := node.inputs[0 if is_reversed else 1]) in self.forms:
                self._refuse(node)
            bounds = np.unique(self.constants[other])
            if bounds.size != 1:
                refuse(node.title, "has a threshold of its own for each label")
            bound = float(f"{bounds[0]:.7g}")
            if is_reversed:
                is_above, is_inclusive = not is_above, not is_inclusive
        # A cut of a bare output elsewhere than at 0 shows that the output may be no logit.
        if form == "logits" and node.op != "Round" and (bound == 0 or self.output == "sigmoid"):
            bound = 0.5 + math.tanh(bound / 2) / 2
        elif form not in ("probabilities", "positive"):
            refuse(node.title, "compares something other than a class's probability")
        threshold = math.nextafter(bound, 0) if is_inclusive else bound
        if self.recorded.setdefault("threshold", threshold) != threshold:
            refuse(node.title, "has a second threshold")
        if self.shapes[source].width > 1:
            self.recorded["task"] = "multi-label"
        return "passes" if is_above else "fails"

    def _name_classes(self, title: str, labels: Sequence[Any]) -> None:
        """The numbers 0, 1, 2, ... are only the classes' places, and give way to names."""
        names, places = tuple(map(label_text, labels)), tuple(map(str, range(self.class_count)))
        earlier = self.recorded.get("classes", places)
        if earlier == places:
            self.recorded["classes"] = names
        elif names not in (places, earlier):
            refuse(title, f"names the classes {listing(names)}, while the graph also has {listing(earlier)}")

    def _refuse(self, node: Node) -> NoReturn:
        refuse(node.title, "gives something other than the scores, their probabilities or the class")

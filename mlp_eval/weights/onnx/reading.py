"""Reads an ONNX file: the preprocessing of its columns, its network, and what its outputs record."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.errors import FileError, MissingFacts, listing
from mlp_eval.facts import Fact
from mlp_eval.files import limits
from mlp_eval.model import Model, feature_names_question
from mlp_eval.weights.amounts import as_regressor
from mlp_eval.weights.builder import OUTPUTS
from mlp_eval.weights.endings import settled, with_known_outputs
from mlp_eval.weights.onnx import network, sections, shapes
from mlp_eval.weights.onnx.answers import Answers
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.file import parse_model
from mlp_eval.weights.onnx.inlining import needed_nodes
from mlp_eval.weights.onnx.layers import dense_weights
from mlp_eval.weights.onnx.metadata import with_metadata
from mlp_eval.weights.onnx.nodes import DENSE, Node, fault
from mlp_eval.weights.onnx.rewriting import NO_PROBABILITIES, rewritten
from mlp_eval.weights.onnx.values import Values
from mlp_eval.weights.outputs import ask_for_output
from mlp_eval.weights.tensors import refuse


def read(content: bytes, path: str, part: str | None = None) -> Model:
    file = parse_model(content)
    results = [each.name for each in file.graph.output]
    if part is not None and part not in results:
        ask_for_output(results, part)
    try:
        # Outputs that are forms of one answer are read together, since any may hold its classes.
        model = _Reading(file, path, results).model()
    except MissingFacts:
        if part is None:
            raise
        model = _Reading(file, path, [part]).model()
    return model if part is None else model.noting(part=Fact(part, "option"))


class _Reading:
    def __init__(self, file: Any, path: str, results: list[str]) -> None:
        self.file, self.results = file, results
        self.stored = needed_nodes(file, results)
        self.constants = Constants(file.graph, self.stored, path)
        self.values = Values(self.constants)
        self.is_scikit = file.producer_name == "skl2onnx" or any(
            node.op == "LinearRegressor" for node in self.stored
        )

    def model(self) -> Model:
        used = {name for node in self.stored for name in node.inputs}
        # Older files list their stored tensors among the inputs.
        inputs = [each for each in self.file.graph.input if each.name not in self.constants.tensors]
        if not self.is_scikit:  # such as a mask that only training needs
            inputs = [each for each in inputs if each.name in used]
        model = self._pipeline(inputs, self._nodes([each.name for each in inputs]))
        if len(self.results) < len(self.file.graph.output):  # the other outputs' tensors are no notes
            used.update(name for node in self.file.graph.node for name in node.input)
        unused = [name for name in self.constants.tensors if name not in used]
        model = with_metadata(model, self.file, unused, self.constants)
        if len(inputs) > 1 and not model.feature_names:
            blocks = listing([f"{each.name} ({shapes.of_columns(each).width})" for each in inputs])
            return model.asking(feature_names_question(f"it takes its columns in the blocks {blocks}"))
        return model

    def _nodes(self, sources: list[str]) -> list[Node]:
        """The operations on the data, if all are understood and lead to one set of scores."""
        computing = sections.depending_on(sources, self.stored)
        # One that works on the data tells best what the model is.
        if faulty := [node for node in (*computing, *self.stored) if fault(node)]:
            made = [name for node in faulty for name in node.outputs]
            spoilt = {
                *made,
                *(name for node in sections.depending_on(made, self.stored) for name in node.outputs),
            }
            sound = {name for node in computing for name in node.outputs} - spoilt
            if len(self.results) > 1 and not sound.isdisjoint(self.results):
                ask_for_output(self.results, None, f"{faulty[0].title} {fault(faulty[0])}")
            refuse(faulty[0].title, fault(faulty[0]))
        nodes = list(rewritten(computing, sources, self.constants, self.is_scikit))
        nodes = sections.leading_to(self.results, nodes)
        sections.first_layer(nodes, self.is_scikit)
        if not sections.cuts_past_layers(nodes, sources, self.results):
            ask_for_output(self.results, None, "they come from different layers")
        flowing = {*sources, *(name for node in nodes for name in node.outputs)}
        for node in nodes:
            if node.op == "If" and node.inputs[0] in flowing:
                refuse(node.title, "takes a way that depends on the data")
            if node.op in DENSE and (node.inputs[0] not in flowing or node.inputs[1] in flowing):
                refuse(node.title, "does not multiply rows of features by a stored matrix")
        return nodes

    def _pipeline(self, inputs: Sequence[Any], nodes: list[Node]) -> Model:
        first = sections.first_layer(nodes, self.is_scikit)
        cuts = sections.cuts(nodes, [each.name for each in inputs], self.results)
        start = max((count for count in cuts if count <= first), default=None)
        if start is not None and self._is_preprocessing(nodes[:start], inputs):
            from mlp_eval.weights.attaching import as_one_pipeline
            from mlp_eval.weights.onnx.columns import preprocessing

            part = preprocessing(inputs, nodes[:start], cuts[start], self.constants)
            self.values.keep(cuts[start], self.constants.shapes[cuts[start]])
            return as_one_pipeline(self._network(nodes[start:]), part)
        if len(inputs) > 1:
            return self._of_blocks(inputs, nodes)
        layer = next(node for node in nodes if node.op in DENSE)
        shape, input_shape = shapes.of_input(inputs[0], len(dense_weights(layer, self.constants)))
        self.values.keep(inputs[0].name, shape)
        return self._network(nodes, input_shape=input_shape)

    def _is_preprocessing(self, ahead: list[Node], inputs: Sequence[Any]) -> bool:
        if len(inputs) == 1 and not sections.works_on_columns(ahead, self.constants):
            return False
        if self.is_scikit or any(node.op in sections.OF_TABLES for node in ahead):
            return True
        sources = [each.name for each in inputs]
        is_table = len(inputs) > 1 or shapes.is_table(inputs[0])
        return is_table and sections.prepares_each_column(ahead, sources)

    def _of_blocks(self, inputs: Sequence[Any], nodes: list[Node]) -> Model:
        """Several inputs that meet inside the network. A row holds them side by side."""
        stated, start = [shapes.of_columns(each) for each in inputs], 0
        self.values.input_width = width = sum(shape.width for shape in stated)
        limits.check(width, limits.FEATURES, "inputs")
        for each, shape in zip(inputs, stated, strict=True):
            if shape.sizes[0] != stated[0].sizes[0]:
                refuse(
                    f"The input {each.name}",
                    "looks like a stored tensor that the exporter left out",
                )
            self.values.builder.join("select", each.name, [0], columns=np.arange(start, start + shape.width))
            self.values.keep(each.name, shape)
            start += shape.width
        names = tuple(each.name for each in inputs) if width == len(inputs) else None
        return self._network(nodes, feature_names=names)

    def _network(self, nodes: list[Node], **recorded: Any) -> Model:
        scores, rest = network.follow(self.values, nodes, self.results)
        builder = settled(self.values.builder, width := self.values.input_width)
        is_rescaled = network.is_rescaled(scores, nodes)
        # scikit-learn's classifiers always end in probabilities or labels.
        if (
            self.is_scikit
            and self.results == [scores]
            and builder.steps[builder.current - 1].operation not in OUTPUTS
        ):
            model = as_regressor(builder.finish(width, **recorded), "the graph of a regressor")
            return model._replace(has_target_units=is_rescaled)
        answers = Answers(builder, self.constants, scores)
        try:
            recorded |= answers.read(rest, self.results)
        except FileError as error:
            if self.is_scikit or len(self.results) == 1:
                raise
            ask_for_output(self.results, None, str(error).partition(", so this")[0])
        model = with_known_outputs(builder.finish(width, **recorded))
        if model.output:
            return model
        if self.is_scikit:
            refuse("Its classifier", NO_PROBABILITIES)
        if set(answers.forms.values()) == {"logits"}:
            return model._replace(has_target_units=is_rescaled)
        if model.task == "regression":
            refuse(rest[0].title, "makes an answer of amounts, which are no probabilities")
        return model

"""Reads an ONNX file: the preprocessing of its columns, its network, and what its outputs record."""

from collections.abc import Sequence
from typing import Any

from mlp_eval.errors import listing
from mlp_eval.model import Model, feature_names_question
from mlp_eval.weights.amounts import as_regressor, with_signs_of_amounts
from mlp_eval.weights.builder import OUTPUTS
from mlp_eval.weights.onnx import sections, shapes
from mlp_eval.weights.onnx.answers import Answers
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.file import parse_model
from mlp_eval.weights.onnx.layers import dense_weights
from mlp_eval.weights.onnx.metadata import with_metadata
from mlp_eval.weights.onnx.network import Chain
from mlp_eval.weights.onnx.nodes import Node, expect_understood, needed_nodes
from mlp_eval.weights.onnx.rewriting import NO_PROBABILITIES, rewritten
from mlp_eval.weights.tensors import refuse


def read(content: bytes, path: str) -> Model:
    file = parse_model(content)
    stored = needed_nodes(file)
    constants = Constants(file.graph, stored, path)
    used = {name for node in stored for name in node.inputs}
    # Older files list their stored tensors among the inputs.
    inputs = [each for each in file.graph.input if each.name not in constants.tensors]
    results = [each.name for each in file.graph.output]
    computing = sections.depending_on([each.name for each in inputs], stored)
    for node in *computing, *stored:  # one that works on the data tells best what the model is
        expect_understood(node)
    is_scikit = file.producer_name == "skl2onnx" or any(node.op == "LinearRegressor" for node in computing)
    nodes = sections.leading_to(results, list(rewritten(computing, constants)))
    if not is_scikit:  # such as a mask that only training needs
        inputs = [each for each in inputs if each.name in used]
    model = _model(inputs, nodes, results, constants, is_scikit)
    unused = [name for name in constants.tensors if name not in used]
    model = with_metadata(model, file, unused, constants)
    if len(inputs) > 1 and not model.feature_names:
        blocks = [f"{each.name} ({shapes.of_columns(each).width})" for each in inputs]
        return model.asking(feature_names_question(f"it takes its columns in the blocks {listing(blocks)}"))
    return model


def _model(
    inputs: Sequence[Any], nodes: list[Node], results: list[str], constants: Constants, is_scikit: bool
) -> Model:
    first = sections.first_layer(nodes, is_scikit)
    source = first.inputs[0]
    ahead = sections.leading_to([source], nodes)
    if len(inputs) == 1 and not sections.works_on_columns(ahead, constants):
        chain = Chain(nodes, inputs[0].name, results, constants)
        width = len(dense_weights(nodes[chain.dense_places[0]], constants))
        constants.shapes[inputs[0].name], input_shape = shapes.of_input(inputs[0], width)
        return _network(chain, is_scikit, input_shape)
    from mlp_eval.weights.attaching import as_one_pipeline
    from mlp_eval.weights.onnx.columns import preprocessing

    earlier = {*(each.name for each in inputs), *(name for node in ahead for name in node.outputs)}
    network = [node for node in nodes if earlier.isdisjoint(node.outputs)]
    if source not in earlier:
        refuse(first.title, "does not multiply rows of features by a stored matrix")
    earlier.remove(source)
    for node in sections.depending_on(earlier, network):
        refuse(node.title, "is on a branch that goes round the first layer")
    part = preprocessing(inputs, ahead, source, constants)
    return as_one_pipeline(_network(Chain(network, source, results, constants), is_scikit, None), part)


def _network(chain: Chain, is_scikit: bool, input_shape: tuple[int, ...] | None) -> Model:
    rest, layers = chain.follow(), chain.layers
    # scikit-learn's classifiers always end in probabilities or labels.
    if is_scikit and chain.results == [chain.current] and layers.builder.steps[-1].operation not in OUTPUTS:
        model = as_regressor(layers.builder.finish(input_shape=input_shape), "the graph of a regressor")
        return with_signs_of_amounts(model)._replace(has_target_units=layers.is_rescaled)
    answers = Answers(layers, chain.current)
    recorded = answers.read(rest, chain.results)
    model = with_signs_of_amounts(layers.builder.finish(input_shape=input_shape, **recorded))
    if model.output:
        return model
    if is_scikit:
        refuse("Its classifier", NO_PROBABILITIES)
    if set(answers.forms.values()) == {"logits"}:
        return model._replace(has_target_units=layers.is_rescaled)
    if model.task == "regression":
        refuse(rest[0].title, "makes an answer of amounts, which are no probabilities")
    return model

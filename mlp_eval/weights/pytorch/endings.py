"""What an author's own class shows of the function that follows its last layer."""

from collections.abc import Sequence

from mlp_eval.errors import listing
from mlp_eval.graph.activations import Activation
from mlp_eval.model import Model
from mlp_eval.weights.amounts import output_question, with_loss_of_amounts
from mlp_eval.weights.builder import OUTPUTS, validated
from mlp_eval.weights.pytorch.kinds import BATCH_NORMS
from mlp_eval.weights.pytorch.layers import Module
from mlp_eval.weights.pytorch.sequences import steps_of
from mlp_eval.weights.tensors import refuse

SIGMOID_LOSSES = {"BCELoss", "BCEWithLogitsLoss", "MultiLabelSoftMarginLoss"}
LOSSES_OF_AMOUNTS = {"MSELoss", "L1Loss", "SmoothL1Loss", "HuberLoss"}
# Under these, an output may be a logarithm or a variance, and not the amount itself.
LOSSES_OF_DISTRIBUTIONS = {"PoissonNLLLoss", "GaussianNLLLoss"}
ONLY_IN_CODE = "only forward() says how it is used (name its code with --code)"


def activation_of(module: Module) -> Activation | None:
    """The layer as `--activation` would state it."""
    steps = steps_of(module)
    return steps[0].activation if len(steps) == 1 else None


def with_ending(model: Model, modules: Sequence[Module]) -> Model:
    """The activations that follow the last layer in its own Sequential run whenever that layer does."""
    graph, output = model.graph, None
    ending = _followers(graph.dense_steps[-1].name.rpartition(".")[0], modules)
    for module in modules if len(graph.dense_steps) == 1 else ():
        if (
            activation_of(module)
            and module.kind != "Sigmoid"
            and module.path not in (each.path for each in ending)
        ):
            refuse(module.title, f"has no hidden layer to follow, and {ONLY_IN_CODE}")
    for module in ending:
        if module.kind in BATCH_NORMS and graph is not model.graph:
            refuse(module.title, f"follows the last activation, and {ONLY_IN_CODE}")
        for step in steps_of(module):
            if module is ending[-1] and step.operation in OUTPUTS:
                output = OUTPUTS[step.operation]
            else:
                graph = graph.followed_by(step.operation, module.title, **step.parameters)
    return validated(model._replace(graph=graph, output=output))


def _followers(path: str, modules: Sequence[Module]) -> list[Module]:
    """The batch norms and activations that come after a layer in the Sequentials around it."""
    kinds, top = {module.path: module.kind for module in modules}, path
    while top and kinds.get(parent := top.rpartition(".")[0]) == "Sequential":
        top = parent
    inside = [module for module in modules if module.path.startswith(f"{top}.")]
    start = next((at for at, module in enumerate(inside) if module.path == path), len(inside))
    return [each for each in inside[start:] if each.kind in BATCH_NORMS or steps_of(each)]


def with_signs_of_output(model: Model, mentions: Sequence[str], losses: set[str]) -> Model:
    """`mentions` are the activations that the class keeps without saying where they run."""
    # Beside another activation, or where no layer is hidden, a sigmoid is likely to be the output's.
    is_spare = len(mentions) > 1 or len(model.graph.dense_steps) == 1
    may_end_in_sigmoid = is_spare and any("sigmoid" in mention.lower() for mention in mentions)
    if losses and losses <= LOSSES_OF_AMOUNTS and (model.output or not may_end_in_sigmoid):
        return with_loss_of_amounts(model, listing(sorted(losses)))
    if model.output or model.task == "regression":
        return model
    if losses and losses <= SIGMOID_LOSSES:
        return model._replace(output="sigmoid")
    if losses and losses <= LOSSES_OF_DISTRIBUTIONS:
        return model.asking(output_question(f"its loss is {listing(sorted(losses))}, which is for amounts"))
    return model.asking(output_question("the file mentions a sigmoid")) if may_end_in_sigmoid else model

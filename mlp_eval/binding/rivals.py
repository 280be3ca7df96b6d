"""The one check on what was taken on trust: does a plausible rival reading score clearly better?

A rival never replaces the stated reading. It only stops the run.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations, islice

import numpy as np

from mlp_eval.binding.features import sample
from mlp_eval.binding.fitting import fit_to_sample
from mlp_eval.binding.plan import Plan
from mlp_eval.binding.trials import try_plan
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import Question, listing
from mlp_eval.graph.steps import Graph, Step
from mlp_eval.metrics.paired import z_score
from mlp_eval.model import feature_names_question
from mlp_eval.scaling import FITTED, scale_question, target_question
from mlp_eval.tasks.classes import Classes
from mlp_eval.tasks.task import BalancedLosses, Classification
from mlp_eval.weights.choices import Choices, structure_question
from mlp_eval.weights.read import code_beside

CLEAR_Z = 2.0  # the rivals of a right reading lie far below 0, and a needless stop costs only one option
CLEAR_GAIN = 0.05  # of the loss: with many rows, a reading that is nearly the same can differ significantly
# A rival that undoes a target's scaling is handed the targets' mean, so it must also explain their spread.
MOST_UNEXPLAINED = 0.7
FEWEST_TARGETS = 10
MOST_SKIPS = 24
DIGITS = 10  # up to this many numbered classes sort alike as text and as numbers

Rival = tuple[str, Plan]  # what it supposes, and the plan for it
Skip = tuple[int, int]  # the value that is added, and the value that it is added to


def check(plan: Plan, data: OpenData) -> list[Question]:
    rules = check_scaling, _check_order, _check_target, _check_chain, _check_folders
    return [question for rule in rules if (question := rule(plan, data))]


def check_scaling(plan: Plan, data: OpenData) -> Question | None:
    if not plan.is_unscaled_on_trust:
        return None
    features, (first, *rest) = sample(data, plan.selection)[0], plan.graph.steps
    rivals = []
    for name in FITTED:
        _, shift, divisor, *_ = fit_to_sample(name, features)
        steps = [first._replace(parameters={"shift": shift, "divisor": divisor}), *rest]
        rivals.append((name, plan._replace(graph=plan.graph._replace(steps=steps))))
    better = _clearly_better(plan, rivals, data)
    return scale_question(f"with {better} columns it does clearly better") if better else None


def _check_order(plan: Plan, data: OpenData) -> Question | None:
    rivals = (
        (names, plan._replace(graph=plan.graph.preceded_by("select", "order", columns=np.array(order))))
        for names, order in plan.model.rival_orders.items()
    )
    better = _clearly_better(plan, rivals, data)
    return feature_names_question(f"it does clearly better with {better}") if better else None


def _check_target(plan: Plan, data: OpenData) -> Question | None:
    """A network is often fitted to a scaled target, or to its logarithm."""
    if plan.model.task != "regression" or plan.model.has_target_units:
        return None
    graph, targets = plan.graph, try_plan(plan, data).targets
    graphs = {"the target's logarithm": graph.followed_by("exp", "exp")}
    for name in FITTED:
        _, shift, divisor, *_ = fit_to_sample(name, targets)
        graphs[f"a {name}-scaled target"] = graph.followed_by("stretch", name, factor=divisor, offset=shift)
    rivals = [(name, plan._replace(graph=each)) for name, each in graphs.items()]
    explaining = [
        (name, rival)
        for name, rival in rivals
        if (losses := _losses(rival, data)) and losses.log_loss.mean() < MOST_UNEXPLAINED
    ]
    better = len(targets) >= FEWEST_TARGETS and _clearly_better(plan, explaining, data)
    return target_question(f"its outputs clearly suit {better} better") if better else None


def _check_chain(plan: Plan, data: OpenData) -> Question | None:
    if not (plan.model.is_chain_on_trust and plan.graph.is_chain):
        return None
    rivals = (
        (name, plan._replace(graph=_with_skips(plan.graph, skips))) for name, skips in _skips(plan.graph)
    )
    better = _clearly_better(plan, islice(rivals, MOST_SKIPS), data)
    if not better:
        return None
    hint = f"it does clearly better with {better}"
    if offer := code_beside(plan.model.source, Choices()):
        return offer._replace(
            hint=f"{hint}; {offer.hint}", values="a .py or .ipynb file; or --structure chain"
        )
    return structure_question(hint)


def _check_folders(plan: Plan, data: OpenData) -> Question | None:
    """Keras and torchvision number class folders in text order: 0, 1, 10, 11, 2, ..."""
    model, task = plan.model, plan.task
    if (
        not data.source.files
        or not isinstance(task, Classification)
        or model.class_count <= DIGITS
        or model.class_names
        or not model.has_numbered_classes
    ):
        return None
    folders = set(data.sample(*plan.selection.requests)[1].tolist())
    padded = {task.classes.index(name): name for name in folders}
    in_number_order = [padded.get(at, str(at + task.classes.offset)) for at in range(model.class_count)]
    in_text_order = sorted(in_number_order)
    if in_text_order == in_number_order:
        return None
    rival = type(task)(Classes(model.class_count, in_text_order), task.output, task.threshold)
    if not _clearly_better(plan, [("text order", plan._replace(task=rival))], data):
        return None
    hint = "it does clearly better with the folders in text order, as Keras and torchvision take them"
    likely = ",".join(in_text_order), ",".join(in_number_order)
    return Question("class-names", "the classes, in the order of the outputs", "a comma list", hint, likely)


def _clearly_better(plan: Plan, rivals: Iterable[Rival], data: OpenData) -> str | None:
    """The best of the rivals that beat the plan in a paired test, if any does."""
    stated, winners = None, {}
    for name, rival in rivals:
        if not (stated := stated or _losses(plan, data)):
            return None  # the pass names the row that overflows
        if not (theirs := _losses(rival, data)):
            continue
        gains = stated.log_loss - theirs.log_loss
        is_clear = z_score(gains) > CLEAR_Z and gains.mean() > CLEAR_GAIN * stated.log_loss.mean()
        # Less confidence alone lowers an overfitted model's loss, so a rival must also be right more often.
        if is_clear and theirs.errors.mean() < stated.errors.mean():
            winners[name] = gains.mean()
    return max(winners, key=winners.__getitem__, default=None)


def _losses(plan: Plan, data: OpenData) -> BalancedLosses | None:
    trial = try_plan(plan, data)
    if not trial.is_usable:
        return None
    with np.errstate(all="ignore"):
        return min(plan.task.balanced_losses(*trial), key=lambda losses: losses.log_loss.mean())


def _skips(graph: Graph) -> Iterator[tuple[str, list[Skip]]]:
    """The usual patterns first, then each single skip. A skip joins before or after a layer's activation."""
    widths, dense = graph.widths(), graph.dense_steps
    entries = [step.inputs[0] for step in dense]  # what each layer takes
    # For each hidden layer, what its activation takes and what the next layer takes.
    before = {at: step.output for at, step in enumerate(dense[:-1], 1)}
    layer = 0
    for step in graph.steps:
        layer += step.operation == "dense"
        if step.activation and layer in before:
            before[layer] = step.inputs[0]
    pairs = [
        (a, b) for a, b in combinations(range(len(dense)), 2) if widths[entries[a]] == widths[entries[b]]
    ]
    patterns = {
        "a skip around each layer": [(a, b) for a, b in pairs if b - a == 1],
        "a skip around each pair of layers": [
            (a, b) for a, b in pairs if b - a == 2 and (a - pairs[0][0]) % 2 == 0
        ],
    }
    patterns = {name: chosen for name, chosen in patterns.items() if len(chosen) > 1}
    for a, b in sorted(pairs, key=lambda pair: pair[1] - pair[0])[:MOST_SKIPS]:
        patterns[f"a skip around {listing([step.name for step in dense[a:b]], 3)}"] = [(a, b)]
    for name, chosen in patterns.items():
        yield name, [(entries[a], entries[b]) for a, b in chosen]
        yield name, [(entries[a], before[b]) for a, b in chosen]


def _with_skips(graph: Graph, skips: list[Skip]) -> Graph:
    added_to = {target: source for source, target in skips}
    steps, number = [], graph.unused_number
    for step in graph.steps:
        if step.output in added_to:
            steps += [
                step._replace(output=number),
                Step("add", "skip", {}, (number, added_to[step.output]), step.output),
            ]
            number += 1
        else:
            steps.append(step)
    return graph._replace(steps=steps)

"""Applies the rules to one model and one dataset."""

import math
from contextlib import suppress

from mlp_eval.binding import values
from mlp_eval.binding.inputs import Inputs, settle_inputs, split_scaler
from mlp_eval.binding.plan import Plan, RunOptions
from mlp_eval.binding.selecting import select
from mlp_eval.binding.selection import Selection
from mlp_eval.binding.task_choice import choose_task, last_activations, task_facts, task_questions
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Numbers
from mlp_eval.errors import FileError, MissingFacts, Question
from mlp_eval.facts import Fact
from mlp_eval.graph.describing import NORMS, hidden_activations, structure
from mlp_eval.graph.steps import Graph
from mlp_eval.model import ANSWERED_IN_A_RUN, Model
from mlp_eval.scaling import Scaling


def settle(model: Model, data: OpenData, run: RunOptions) -> Plan | list[Question]:
    """The plan, or every question that stands in its way."""
    task = choose_task(model, data, run)
    selection = select(model, data, task, run.labelled)
    questions = [*open_questions(model, run), *selection.questions]
    inputs = _inputs(model, data, selection)
    if isinstance(inputs, Question):
        questions.append(inputs)
    if questions or not isinstance(inputs, Inputs):
        questions += _questions_on_images(data, selection)
        return list({each.option: each for each in questions}.values())
    if selection.label_titles and model.task == "regression":
        task = choose_task(model._replace(label_names=selection.label_titles), data, run)
    if selection.preprocessing:
        from mlp_eval.binding.unseen import expect_known_categories

        expect_known_categories(selection, data)
    is_range_stated = bool(data.options.pixel_range)
    return Plan(
        model=model,
        graph=_scaled_graph(model, inputs.scaling, selection),
        task=task,
        selection=_with_picture_shape(selection, model.input_width, inputs, data),
        pixel_range=None if is_range_stated else inputs.pixel_range,
        is_unscaled_on_trust=inputs.is_on_trust,
        model_facts=_model_facts(model, task_facts(model, task, run), inputs.fact),
        data_facts=_data_facts(data, selection, inputs),
        labels_source=(data.labels or data).name,
    )


def open_questions(model: Model, run: RunOptions) -> list[Question]:
    """Those that the model leaves open in this run, whatever the data."""
    questions = [each for each in model.questions if each.option not in ANSWERED_IN_A_RUN]
    return [*questions, *filter(None, [model.question("fit-on")]), *task_questions(model, run)]


def _inputs(model: Model, data: OpenData, selection: Selection) -> Inputs | Question | None:
    if not selection.questions:
        return settle_inputs(model, data, selection)
    # Provisional columns can show that the scaling is open too, but a fault in them may be none.
    has_columns = not isinstance(selection.features, Numbers) or selection.features.columns
    with suppress(FileError):
        if has_columns and not (model.has_scaling or model.preprocessing):
            return settle_inputs(model, data, selection)
    return model.question("scale")


def _scaled_graph(model: Model, scaling: Scaling, selection: Selection) -> Graph:
    """The scaling includes the model's own, and so takes its place."""
    name, shift, divisor, *_ = scaling
    graph = split_scaler(model.graph)[1].preceded_by("scale", name, shift=shift, divisor=divisor)
    if not scaling.unit_length:
        return graph
    from mlp_eval.binding.unit_lengths import behind_unit_length

    return behind_unit_length(graph, scaling.unit_length, selection)


def _questions_on_images(data: OpenData, selection: Selection) -> list[Question]:
    """Whether images need preparing shows only once they are decoded."""
    try:
        if data.source.files and not selection.questions:
            data.head(selection.features)
    except MissingFacts as missing:
        return missing.questions
    return []


def _with_picture_shape(selection: Selection, width: int, inputs: Inputs, data: OpenData) -> Selection:
    """Flat rows of pixels are drawn as squares. This is for display, and moves no figure."""
    if selection.image_shape or selection.preprocessing or not values.is_square(width):
        return selection
    is_pixels = (
        selection.is_image or inputs.pixel_range or values.apparent_pixel_range(data.head(selection.features))
    )
    return selection._replace(image_shape=(math.isqrt(width),) * 2) if is_pixels else selection


def _model_facts(model: Model, of_task: dict[str, Fact], scale: Fact) -> dict[str, Fact]:
    recorded = {
        "preprocess": _preprocessing_names(model),
        "structure": structure(model.graph),
        "activation": hidden_activations(model.graph),
        "last_activation": "+".join(last_activations(model.graph)),
    }
    origin = model.facts.get("code", Fact("", "file")).origin
    facts = {name: model.facts.get(name, Fact(value, origin)) for name, value in recorded.items() if value}
    facts |= {**of_task, "scale": scale}
    # `prepare` and a threshold are told only where they are used.
    return facts | {
        name: fact for name, fact in model.facts.items() if name not in (*facts, "prepare", "threshold")
    }


def _preprocessing_names(model: Model) -> str:
    """All but a plain scaler at the start, which is told as the scale. Branches are of the network."""
    graph = split_scaler(model.graph)[1]
    ahead = [
        step.name
        for step in graph.leading_steps[: len(graph.trunk)]
        if step.operation not in ("affine", *NORMS) and not step.activation
    ]
    return ", ".join(dict.fromkeys(filter(None, [model.preprocessing and model.preprocessing.name, *ahead])))


def _data_facts(data: OpenData, selection: Selection, inputs: Inputs) -> dict[str, Fact]:
    facts, options = dict(selection.facts), data.options
    if top := options.pixel_range or inputs.pixel_range:
        facts["pixel_range"] = Fact(f"0..{top}", "option" if options.pixel_range else "data")
    stated = {
        "label_offset": options.label_offset,
        "transpose_images": options.transpose_images and "true",
        "image_shape": ",".join(map(str, options.image_shape or ())),
        "encoding": options.encoding,
        "sheet": options.sheet,
        "test_size": options.test_size and f"{options.test_size:g}",
        "seed": options.seed is not None and str(options.seed),
        "stratify": options.stratify and (options.strata or "true"),
        "limit": options.limit,
    }
    return facts | {name: Fact(str(value), "option") for name, value in stated.items() if value}

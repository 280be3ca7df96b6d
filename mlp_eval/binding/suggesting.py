"""Offers the saved transformers beside a model, if they fit. They are never applied unasked."""

import os

from mlp_eval.binding.completing import completed
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.preparing import with_files
from mlp_eval.binding.ranking import missing_facts
from mlp_eval.binding.selecting import select
from mlp_eval.binding.settling import open_questions
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import FileError, MissingFacts, MlpEvalError, Question, listing
from mlp_eval.model import Model
from mlp_eval.weights.neighbours import saved_transformers


def with_files_beside(
    model: Model, data: OpenData, run: RunOptions, only_for_text: bool
) -> MissingFacts | None:
    """The open facts, with those files as the likely answer to one."""
    files = [] if "preprocess" in model.facts else saved_transformers(model).features
    if not files:
        return None
    supposed = model
    try:
        supposed = completed(with_files(model, files), data, run)
        if only_for_text and not (supposed.preprocessing and supposed.preprocessing.categories):
            return None
        selection = select(supposed, data, choose_task(supposed, data, run), run.labelled)
        others = [*open_questions(supposed, run), *selection.questions]
    except MissingFacts as missing:
        others = [*open_questions(model, run), *missing.questions]
    except MlpEvalError:
        return None
    offer = Question(
        "preprocess",
        "what was done to the data ahead of the model",
        "each saved transformer, in the order in which they ran; or state a --scale",
        f"beside the model: {listing([os.path.basename(path) for path in files])}",
        files=tuple(files),
    )
    try:
        ranked = missing_facts(supposed, others, data, run) if others else MissingFacts("", [])
    except FileError:  # a fault in the data, which the next run will name
        ranked = MissingFacts("", others)
    return MissingFacts(model.source, [*ranked.questions, offer], ranked.candidates)

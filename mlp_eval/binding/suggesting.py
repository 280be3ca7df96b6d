"""Offers the saved transformers beside a model, if they fit. They are never applied unasked."""

import os
from contextlib import suppress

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

MOST_LEFT_OUT = 8


def with_files_beside(
    model: Model, data: OpenData, run: RunOptions, only_for_text: bool
) -> MissingFacts | None:
    """The open facts, with those files as the likely answer to one."""
    found = [] if "preprocess" in model.facts else saved_transformers(model).features
    # A folder may keep an encoder from an earlier try. The last file is the one that feeds the model.
    fewer = ([path for path in found if path != stale] for stale in found[:-1][:MOST_LEFT_OUT])
    for files in filter(None, [found, *fewer]):
        with suppress(MlpEvalError):
            return _offer(model, files, data, run, only_for_text)
    return None


def _offer(
    model: Model, files: list[str], data: OpenData, run: RunOptions, only_for_text: bool
) -> MissingFacts | None:
    """Raises an error if the files do not fit."""
    supposed = with_files(model, files)
    try:
        supposed = completed(supposed, data, run)
        if only_for_text and not (supposed.preprocessing and supposed.preprocessing.categories):
            return None
        questions = select(supposed, data, choose_task(supposed, data, run), run.labelled).questions
    except MissingFacts as missing:
        questions = tuple(missing.questions)
    others = [*open_questions(supposed, run), *questions]
    names = list(map(os.path.basename, files))
    offer = Question(
        "preprocess",
        "what was done to the data ahead of the model",
        "each saved transformer, in the order in which they ran; or state a --scale",
        f"{listing(names)} {'lies' if len(names) == 1 else 'lie'} beside the model",
        files=tuple(files),
    )
    try:
        ranked = missing_facts(supposed, others, data, run) if others else MissingFacts("", [])
    except FileError:  # a fault in the data, which the next run will name
        ranked = MissingFacts("", others)
    return MissingFacts(model.source, [*ranked.questions, offer], ranked.candidates)

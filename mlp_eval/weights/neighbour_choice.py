"""Picks, among the saved transformers in a model's folder, those that fit it and each other."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice

from mlp_eval.errors import MlpEvalError
from mlp_eval.files.content import open_unpacked
from mlp_eval.model import Model
from mlp_eval.weights.loose.entries import Entry, Topic
from mlp_eval.weights.loose.naming import words
from mlp_eval.weights.loose.sequence import Stage, stage_of
from mlp_eval.weights.loose.target_signs import OF_THE_TARGET
from mlp_eval.weights.loose.topics import STATISTICS
from mlp_eval.weights.loose.transformers import Saved, transformer_of
from mlp_eval.weights.transformer_files import read_entries, with_files

MOST_FILES = 40
MOST_BYTES = 8 << 20  # of them all, when unpacked
MOST_TRIALS = 300
MOST_AFTER_A_SCALER = 2  # such as a selector and a PCA


@dataclass(eq=False)
class Neighbour:
    path: str
    content: bytes
    entries: list[Entry]
    parts: list[Saved]

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def scales(self) -> bool:
        return any(not each.is_only("Imputer|Encoder") and each.steps for each in self.parts)

    @property
    def has_statistics(self) -> bool:
        return any(entry.topic == Topic.SCALING and entry.says(STATISTICS) for entry in self.entries)

    @property
    def rank(self) -> tuple[int, bool, bool]:
        """Encoders and imputers come first, then scalers, then what takes their output."""
        stage = max((stage_of(each, []) for each in self.parts), default=Stage.ENCODING)
        return stage, self.scales, not all(each.part.keeps_columns for each in self.parts)

    @property
    def job(self) -> object:
        """The same for two files that could stand in for each other."""
        return self.rank, tuple((each.width, each.part.output_width) for each in self.parts)

    @property
    def columns(self) -> set[str] | None:
        """None if it takes them by position."""
        is_named = all(each.part.inputs for each in self.parts)
        return {name for each in self.parts for name in each.part.inputs or ()} if is_named else None


def chosen(model: Model, candidates: dict[str, bool]) -> tuple[list[str], list[str], list[str], list[str]]:
    """The fields of `Neighbours`."""
    files = _read_all(sorted(candidates, key=lambda path: not candidates[path]))
    targets = [file for file in files if _is_of_the_target(file, model)]
    # A copy adds nothing, except that two columns may have like encoders.
    others = [file for file in _by_likeness(files, model) if file not in targets]
    others = list({file.content if file.parts else file.path: file for file in others}.values())
    picked = _best_choice(model, others[::-1])
    jobs = {file.job for file in picked if file.scales}
    rivals = [
        file.path for file in others if file not in picked and file.scales and (not jobs or file.job in jobs)
    ]
    understood = {file.path for file in files if file.scales or not file.has_statistics}
    unread = [path for path, is_scaler in candidates.items() if is_scaler and path not in understood]
    unreadable = sorted(map(os.path.basename, unread + rivals))
    scalers = [file.name for file in picked if file.scales] + unreadable
    # Beside a model that may be a classifier, a narrow scaler may also be that of one feature.
    scalers += [file.name for file in targets if not (model.task or file.entries[0].says(OF_THE_TARGET))]
    likeliest = [file.path for file in _by_likeness(targets, model)[::-1]]
    return [file.path for file in picked], likeliest, unreadable, scalers


def _read_all(paths: list[str]) -> list[Neighbour]:
    files, room = [], MOST_BYTES
    for path in paths[:MOST_FILES]:
        with suppress(Exception):  # a neighbour may be damaged in any way
            if os.path.getsize(path) > room:
                continue
            with open_unpacked(path) as file:
                content = file.read(room + 1)
            if len(content) <= room:
                room -= len(content)
                entries = read_entries(path)
                saved = [each for each in entries if each.topic == Topic.TRANSFORMER]
                found = [
                    transformer_of(each) for each in saved if not str(each.value).endswith("LabelBinarizer")
                ]
                files.append(
                    Neighbour(path, content, entries, [each for each in found if isinstance(each, Saved)])
                )
    return files


def _is_of_the_target(file: Neighbour, model: Model) -> bool:
    if len(file.parts) != 1 or not file.scales or not file.entries[0].is_whole_file:
        return False
    entry, saved = file.entries[0], file.parts[0]
    if entry.says(OF_THE_TARGET) and not entry.says("x"):
        return True
    may_be_amounts = not (model.output or model.classes) and not saved.columns & set(model.input_names)
    return (
        may_be_amounts and saved.part.keeps_columns and model.input_width != saved.width == model.output_width
    )


def _likeness(file: Neighbour, model: Model) -> tuple[int, int]:
    """How many words its name shares with the model's, and how few others it has."""
    own, theirs = (
        set(words(os.path.splitext(os.path.basename(path))[0])) for path in (file.path, model.source)
    )
    return len(own & theirs), -len(own - theirs)


def _by_likeness(files: list[Neighbour], model: Model) -> list[Neighbour]:
    return sorted(files, key=lambda file: _likeness(file, model))


def _best_choice(model: Model, files: list[Neighbour]) -> list[Neighbour]:
    """The most files that fit together. They are given the likeliest first."""
    lists = [file for file in files if all(entry.topic != Topic.TRANSFORMER for entry in file.entries)]
    files = _without_rivals([file for file in files if file not in lists], model)
    early = [file for file in files if not file.scales]
    trials = (
        sorted([*names, *encoders, *numeric], key=lambda file: file.rank)
        for numeric in _numeric_choices([file for file in files if file.scales], model)
        for encoders in (early, [file for file in early if not file.parts], [])
        for names in (lists, *([file] for file in lists), [])
    )
    for trial in islice(trials, MOST_TRIALS):
        with suppress(MlpEvalError):
            with_files(model, [file.entries for file in trial])
            return trial
    return []


def _numeric_choices(files: list[Neighbour], model: Model) -> Iterator[list[Neighbour]]:
    """A scaler, or several of a few columns each, and then as much as may take its output."""
    scalers = [file for file in files if all(each.part.keeps_columns for each in file.parts)]
    partial = [file for file in scalers if file.columns and len(file.columns) < model.input_width]
    others = [file for file in files if file not in scalers]
    reshaping = [file for file in partial if not any(each.is_only("Scaler") for each in file.parts)]
    wholes = [file for file in scalers if file not in partial]
    # A PowerTransformer of the skewed columns may come ahead of a scaler of all.
    scalings = [[*before, file] for file in wholes for before in (reshaping, [])]
    for scaling in *scalings, partial, *([file] for file in partial), []:
        for count in range(min(len(others), MOST_AFTER_A_SCALER), -1, -1):
            for following in combinations(others, count):
                has_own = any(each.part.graph.has_scaler for file in following for each in file.parts)
                if not (scaling and has_own) and (scaling or following):
                    yield [*scaling, *following]
    yield []


def _without_rivals(files: list[Neighbour], model: Model) -> list[Neighbour]:
    """Of those that do the same job, one is kept if its name is closest to the model's."""
    jobs: dict[object, list[Neighbour]] = {}
    for file in files:
        is_partial = all(each.width < model.input_width for each in file.parts)
        columns = frozenset(file.columns or ()) if is_partial else None
        jobs.setdefault((file.job, columns) if file.parts else file.path, []).append(file)
    return [
        first
        for first, *rest in jobs.values()
        if not rest or _likeness(first, model) > _likeness(rest[0], model)
    ]

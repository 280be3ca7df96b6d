"""Reads a pickled module together with the code of its classes."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from mlp_eval.errors import FileError, OtherModelsCode
from mlp_eval.files.records import Record
from mlp_eval.weights.author_notes import with_notes
from mlp_eval.weights.code.pickled import Revival
from mlp_eval.weights.code.readings import Definition, Mismatch, Reading, read_module
from mlp_eval.weights.code.selection import Selection
from mlp_eval.weights.code.values import Class, Function

MOST_COMBINATIONS = 64


def readings(root: Record, selection: Selection, part: str | None) -> list[Reading]:
    """A notebook may define a class several times, so each definition is tried."""
    by_name: dict[str, list[Any]] = {}
    for each in selection.project.run.definitions:
        if isinstance(each, Class) or not each.owner:
            by_name.setdefault(each.name, []).append(each)
    needed: dict[str, list[Any]] = {}

    def note(name: str) -> Any:
        return needed.setdefault(name, by_name[name])[-1] if name in by_name else None

    Revival(selection.project.run, note).value(root)
    combinations = list(islice(product(*needed.values()), MOST_COMBINATIONS + 1))
    if len(combinations) > MOST_COMBINATIONS:
        raise FileError(
            f"{selection.files} defines its classes too many times. Name a file with one of each."
        )
    verdicts = [
        verdict
        for each in combinations
        for verdict in _read(root, dict(zip(needed, each, strict=True)), selection, part)
    ]
    selection.expect_found(verdicts)
    found = [each for each in verdicts if isinstance(each, Reading)]
    if not found and (mismatch := next((each for each in verdicts if isinstance(each, Mismatch)), None)):
        raise OtherModelsCode(f"it does not fit the code: {mismatch.reason}.")
    return found


def _read(
    root: Record, chosen: dict[str, Class | Function], selection: Selection, part: str | None
) -> Iterator[Reading | Mismatch]:
    revival = Revival(selection.project.run, chosen.get)
    module = revival.value(root)
    if not revival.authors:
        return
    kind = revival.authors[-1][0].kind  # the outermost is finished last
    assert kind.place
    definition = Definition(kind.name, kind.place)
    if not selection.admits(definition, module):
        return
    with module.run.changes.as_of(kind.made_at, module.run.charge):
        verdict = read_module(definition, lambda: module, lambda _: revival.parameters, part)
    if isinstance(verdict, Reading) and verdict.model:
        # What forward() does not read may still bear on the inputs or the decision, as a threshold does.
        notes = {
            name: value
            for made, saved in revival.authors
            for name, value in saved.attributes.items()
            if name not in made.read_names and not name.startswith("_")
        }
        verdict = verdict._replace(model=with_notes(verdict.model, notes))
    yield verdict

"""Takes the one reading that the code allows, or says what stands in the way."""

import os
from collections.abc import Sequence
from typing import Any, NoReturn

from mlp_eval.errors import FileError, MissingFacts, Question
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.weights.code.readings import Definition, Reading
from mlp_eval.weights.pytorch.unknown import Unknown

MOST_LISTED = 12


class UnfollowedCode(FileError):
    """It has a place for each tensor, but what it computes cannot be told."""


def saved_as(path: str, readings: Sequence[Reading]) -> Sequence[Reading]:
    """Those that the script may have saved under this file's name, if it surely saves one so."""
    name = os.path.basename(path)
    if not any(name in each.definition.files for each in readings):
        return readings
    return [each for each in readings if each.definition.files & {name, None}]


def only_reading(readings: Sequence[Reading]) -> Reading:
    """All that fit must compute the same."""
    distinct: list[Reading] = []
    failed = {each.definition: each for each in readings if not each.model}
    for reading in readings:
        if reading.model and len(distinct) < MOST_LISTED and not any(map(reading.is_same_as, distinct)):
            distinct.append(reading)
    # Stating an open argument settles every call of that class at once.
    asking = [each for each in failed.values() if each.failure.argument]
    if failed and (not distinct or (asking and len({each.definition.place for each in readings}) == 1)):
        first = next(iter(asking or failed.values()))
        stop_at(first.failure, first.definition)
    if len(distinct) + len(failed) > 1:
        _ask_which([each.definition for each in (*distinct, *failed.values())])
    return distinct[0]


def _ask_which(definitions: Sequence[Definition]) -> NoReturn:
    names, options = [each.name for each in definitions], []
    for name, place, call, _ in definitions:
        line = call or place
        options.append(
            f"{place.source.path}:{name}" if names.count(name) == 1 else f"{line.source.path}:{line.line}"
        )
    about = "which definition is meant, since several fit the weights and they differ"
    if len(set(options)) < len(options):  # one line builds several
        raise MissingFacts("", [_asking_for(definitions[0], "ARGUMENT", about, "")])
    raise MissingFacts("", [Question("code", about, " or ".join(options[:MOST_LISTED]))])


def _asking_for(definition: Definition, argument: str, about: str, hint: str) -> Question:
    call = f"{definition.place.source.path}:{definition.name}({argument}=VALUE)"
    return Question(
        "code",
        about,
        f"{call}, with the value as in Python: 'relu', 0.2 or True",
        hint,
        words=("--code", call),
    )


def stop_at(failure: Unknown, definition: Definition | None = None) -> NoReturn:
    place: Any = failure.place or (definition and definition.place)
    cause = f"{place}: `{place.expression}` {failure.why}" if place else f"its code {failure.why}"
    if not (definition and failure.argument):
        raise UnfollowedCode(f"{cause}, so this model cannot be evaluated.")
    key = failure.argument.rpartition(".")[2].partition("[")[0]
    about = f"the argument {key} of {definition.name}, which the code does not settle"
    hint = f"see `{place.expression}` at {place}"
    raise MissingFacts("", [_asking_for(definition, key, about, hint)])


def with_origin(reading: Reading) -> Model:
    (name, place, call, _), model = reading.definition, reading.model
    assert model
    how = f", as built at {call}" + " but with other sizes" * reading.has_other_sizes if call else ""
    if model.output:
        model = model.noting(output_activation=Fact(model.output, str(place)))
    return model.noting(code=Fact(name + how, str(place)))

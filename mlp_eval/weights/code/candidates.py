"""Tries each definition in the code on a state_dict."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.errors import OtherModelsCode
from mlp_eval.weights.code.containers import SEQUENTIAL
from mlp_eval.weights.code.fitting import fit
from mlp_eval.weights.code.readings import Definition, Mismatch, Reading, read_module
from mlp_eval.weights.code.selection import Selection
from mlp_eval.weights.code.usages import Usages
from mlp_eval.weights.code.values import Class, Function, Instance, Recipe, call, is_module
from mlp_eval.weights.code.variants import Variants
from mlp_eval.weights.pytorch.unknown import Unknown


class Candidate(NamedTuple):
    definition: Definition
    kind: Class
    recipe: Recipe | None  # how to build it again
    module: Instance | None  # as the script leaves it, if the script builds it
    moment: int


def candidates(usages: Usages, selection: Selection) -> list[Candidate]:
    found = [*map(_built, filter(_is_whole_model, usages.run.modules)), *_never_built(usages)]
    named = [each for each in found if selection.admits(each.definition, each.module)]
    selection.expect_found(named or not found)
    if not named:
        raise OtherModelsCode(f"{selection.files} defines no PyTorch model.")
    return named


def _is_whole_model(module: Instance) -> bool:
    """PyTorch's own modules inside another are only parts of it. An author's class may be saved by itself."""
    is_possible = module.kind is SEQUENTIAL or module.kind.name == "Linear"
    return bool(module.kind.place or (is_possible and module.place and (module.files or not module.is_part)))


def _built(module: Instance) -> Candidate:
    recipe, files = module.recipe, frozenset(module.files)
    if module.kind.place:
        definition = Definition(module.kind.name, module.kind.place, module.place, files)
    elif recipe:
        definition = Definition(recipe.function.name, module.place, recipe.place, files)
    else:
        definition = Definition(module.kind.name, module.place, None, files)
    return Candidate(
        definition, module.kind, None if _is_changed_in_place(module) else recipe, module, module.made_at
    )


def _is_changed_in_place(module: Instance) -> bool:
    """After it was built, so that building it again would lose the change."""
    changed_at = module.run.changes.changed_at
    for part in filter(is_module, dict(module.walk()).values()):
        held = [part, part.attributes, part.modules, *part.attributes.values()]
        if any(changed_at.get(id(each), 0) > module.made_at for each in held):
            return True
    return False


def _with_later_changes(original: Instance | None, build: Callable[[], Instance]) -> Instance:
    """A module that is built again, with the attributes that the script set on the first one afterwards."""
    rebuilt = build()
    parts = dict(rebuilt.walk())
    for path, part in original.walk() if original else ():
        if original and is_module(part) and is_module(target := parts.get(path)):
            target.late = part.late
            for name, moment in part.set_at.items():
                if moment > original.made_at:
                    target.set(name, (part.modules | part.attributes).get(name), name in part.modules)
    return rebuilt


def _never_built(usages: Usages) -> Iterator[Candidate]:
    for kind in usages.run.definitions:
        if isinstance(kind, Class) and kind.place and not kind.is_called and usages.is_model(kind):
            recipe, start = None, kind.member("__init__")
            if isinstance(start, Function) and start.signature.positional:
                recipe = Recipe(start, *start.signature.defaults_or(Unknown("is not given")), None)
            yield Candidate(Definition(kind.name, kind.place), kind, recipe, None, kind.made_at)


class Trial:
    def __init__(self, usages: Usages, saved: Mapping[str, Array], part: str | None) -> None:
        self.run, self.saved, self.part = usages.run, saved, part
        self.mismatches: list[tuple[Mismatch, Definition]] = []

    def readings(self, found: list[Candidate]) -> list[Reading]:
        """The sizes in a call count, unless no definition fits with them."""
        for opens_sizes in False, True:
            readings = [reading for each in found for reading in self._try(each, opens_sizes)]
            if readings:
                return [each._replace(has_other_sizes=opens_sizes) for each in readings]
        (reason, _), nearest = max(self.mismatches, key=lambda pair: pair[0].likeness)
        raise OtherModelsCode(
            f"no model in the code fits it. The nearest is {nearest.name} ({nearest.place}), but {reason}."
        )

    def _try(self, candidate: Candidate, opens_sizes: bool) -> list[Reading]:
        definition, kind, recipe, module, moment = candidate
        judge = partial(self._judge, definition)
        is_called = bool(recipe and recipe.place)
        if opens_sizes and not is_called:
            return []
        with self.run.changes.as_of(moment, self.run.charge):
            if not recipe:
                return list(filter(None, [judge(lambda: module or call(self.run, kind))]))
            if module and is_called and not (opens_sizes or self.run.settings):
                reading = judge(lambda: module)
                if not reading or reading.model:
                    return [reading] if reading else []
            variants = Variants(
                kind, recipe, [each.shape for each in self.saved.values()], opens_sizes or not is_called
            )
            return variants.search(lambda build: judge(partial(_with_later_changes, module, build)), {})

    def _judge(self, definition: Definition, build: Callable[[], Instance]) -> Reading | None:
        verdict = read_module(definition, build, partial(fit, saved=self.saved), self.part)
        if isinstance(verdict, Reading):
            return verdict
        self.mismatches.append((verdict, definition))
        return None

"""Keeps track of what the code changes, so that a change that may not have happened is never relied on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.weights.pytorch.tracing import Traced
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

MISSING = object()
WHOLE = object()  # as a key: any part of the holder


class Variables(dict[str, Any]):
    """Those of one scope."""

    are_global = False


class Write(NamedTuple):
    holder: Any
    key: Any
    old: Any


class Doubt(NamedTuple):
    """A stretch of code that may not run."""

    writes: dict[tuple[int, Any], Write]
    fresh: dict[int, object]  # what is made inside it exists only if it runs, and so is not in doubt


def same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, Unknown):
        return bool(first.name) and first.name == second.name
    if isinstance(first, Traced):
        try:
            return (first.value, first.shape) == (second.value, second.shape)
        except Unfollowed:
            return False
    return isinstance(first, (int, float, str)) and bool(first == second)


class Changes:
    def __init__(self) -> None:
        self.clock = 0
        self._doubts: list[Doubt] = []
        self._history: dict[tuple[int, Any], tuple[int, Write]] = {}  # the last change of each
        self._is_recording = True
        self.changed_at: dict[int, int] = {}  # by id, when each was last changed in place
        self._spoilt: dict[int, tuple[object, Unknown]] = {}  # by id, which the object is kept for

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def made(self, holder: Any) -> Any:
        if self._doubts:
            self._doubts[-1].fresh[id(holder)] = holder
        return holder

    def write(self, holder: dict[Any, Any], key: Any, value: Any, is_of_a_module: bool = False) -> None:
        old = holder.get(key, MISSING)
        is_passing = isinstance(holder, Variables) and (old is MISSING or not holder.are_global)
        if not same(old, value):
            self._note(Write(holder, key, old), is_history=not (is_of_a_module or is_passing))
        holder[key] = value

    def touch(self, holder: Any) -> None:
        """Notes a change in place."""
        self._note(Write(holder, WHOLE, None), is_history=not isinstance(holder, Traced))

    def _note(self, write: Write, is_history: bool) -> None:
        if self._doubts:
            self._doubts[-1].writes.setdefault((id(write.holder), write.key), write)
        if write.key is WHOLE and self._is_recording:
            self.changed_at[id(write.holder)] = self.tick()
        if is_history and self._is_recording:
            self._history[id(write.holder), write.key] = self.tick(), write

    def spoil(self, holder: Any, cause: Unknown) -> None:
        """After a change to it that could not be followed."""
        if isinstance(holder, Traced):
            holder.spoil(cause)
        elif not isinstance(holder, (Unknown, int, float, str, tuple, type(None))):
            self._spoilt[id(holder)] = holder, cause
            if self._is_recording:
                self.changed_at[id(holder)] = self.tick()
        if isinstance(holder, np.ndarray) and holder.base is not None:
            self.spoil(holder.base, cause)

    def checked(self, value: Any) -> Any:
        """The value, or what is unknown about it."""
        return self._spoilt[id(value)][1] if id(value) in self._spoilt else value

    @contextmanager
    def doubting(self, cause: Unknown, keeps_new_names: bool = False) -> Iterator[None]:
        """Whatever changes inside is unknown afterwards.

        A variable that a branch first defines may stay: had the branch not run, using it would fail.
        """
        doubt, cause = Doubt({}, {}), cause.effect
        self._doubts.append(doubt)
        try:
            yield
        finally:
            self._doubts.pop()
            for outer in self._doubts[-1:]:
                outer.fresh.update(doubt.fresh)
                for key, write in doubt.writes.items():
                    outer.writes.setdefault(key, write)
            for holder, key, old in doubt.writes.values():
                is_kept = keeps_new_names and old is MISSING and isinstance(holder, Variables)
                if id(holder) in doubt.fresh or is_kept:
                    continue
                if key is WHOLE:
                    self.spoil(holder, cause)
                elif not same(old, holder.get(key, MISSING)):
                    holder[key] = cause

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """For a trial: the attributes and variables that it sets or spoils are put back afterwards."""
        trial, spoilt = Doubt({}, {}), dict(self._spoilt)
        self._doubts.append(trial)
        try:
            yield
        finally:
            self._doubts.pop()
            self._spoilt = spoilt
            for holder, key, old in trial.writes.values():
                if old is MISSING:
                    holder.pop(key, None)
                elif key is not WHOLE:
                    holder[key] = old

    @contextmanager
    def as_of(self, moment: int, charge: Callable[[int], None]) -> Iterator[None]:
        """Inside, what the script changes after that moment is unknown: either value may have counted."""
        later = Unknown("is given another value further down in the code")
        charge(len(self._history) // 10)
        writes = [write for clock, write in self._history.values() if clock > moment]
        present = [
            Write(holder, key, holder.get(key, later)) for holder, key, _ in writes if key is not WHOLE
        ]
        spoilt, self._is_recording = dict(self._spoilt), False
        for holder, key, _ in writes:
            if key is WHOLE:
                self.spoil(holder, Unknown(later.why))
            else:
                holder[key] = Unknown(later.why)
        try:
            yield
        finally:
            self._spoilt = spoilt
            for holder, key, value in present:
                holder[key] = value

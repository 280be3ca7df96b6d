"""What stands for a value that reading the code cannot tell. It stops a run only once it is needed."""

from collections.abc import Iterator
from typing import Any, Literal, NoReturn

Use = Literal["count", "list", "size", "text"]


class Unknown:
    """Using it as a number, a truth or a list raises `Unfollowed`."""

    def __init__(self, why: str, place: Any = None, argument: str = "") -> None:
        self.why = why  # the rest of a sentence that starts with the expression
        self.place = place  # of that expression, once it is known
        self.argument = argument  # which one of the model's constructor it stands for, if any
        self.use: Use | None = None  # what the code first took it for
        self.rivals: set[float | str | None] = set()  # the constants that it was compared with
        self.is_misfit = False
        self.name = ""  # if it is a library's dotted name
        self.effect = self  # what stands for all that is computed from it

    def stop(self, use: Use | None = None) -> NoReturn:
        self.effect.use = self.effect.use or use
        raise Unfollowed(self)

    def _stop(self, *_: Any, **__: Any) -> NoReturn:
        self.stop()

    __int__ = __float__ = __array__ = __getitem__ = __str__ = __format__ = _stop
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __round__ = _stop
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _stop
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _stop

    def __bool__(self) -> bool:
        self.effect.rivals.add(0)
        self.stop()

    def __index__(self) -> int:
        self.stop("count")

    def __len__(self) -> int:
        self.stop("list")

    def __iter__(self) -> Iterator[Any]:
        self.stop("list")

    def __hash__(self) -> int:
        self.stop("text")


class Argument(Unknown):
    """One of the model's constructor, as against what is computed from it. It may have members."""

    def __init__(self, name: str, place: Any) -> None:
        super().__init__("has no value that the code settles", place, name)
        self.effect = Unknown(self.why, place, name)

    def stop(self, use: Use | None = None) -> NoReturn:
        self.effect.use = use if use == "text" else self.effect.use
        super().stop(use)


class Unfollowed(Exception):
    """A value is needed that is not known."""

    def __init__(self, cause: Unknown | str) -> None:
        self.unknown = Unknown(cause) if isinstance(cause, str) else cause.effect
        super().__init__(self.unknown.why)


class Misfit(Unfollowed):
    """The shapes of two tensors disagree. They may agree for another shape of input."""

    def __init__(self, why: str) -> None:
        super().__init__(why)
        self.unknown.is_misfit = True

"""What stands for a value that reading the code cannot tell. It stops a run only once it is needed."""

from collections.abc import Iterator
from typing import Any, NoReturn


class Unknown:
    """Using it as a number, a truth or a list raises `Unfollowed`."""

    def __init__(self, why: str, place: str = "", arguments: frozenset[str] = frozenset()) -> None:
        self.why = why  # the rest of a sentence that starts with the expression
        self.place = place  # the file, the line and the expression, once they are known
        self.arguments = arguments  # those of the model's constructor, not given, on which alone it depends

    def _stop(self, *_: Any, **__: Any) -> NoReturn:
        raise Unfollowed(self)

    __bool__ = __len__ = __index__ = __int__ = __float__ = __array__ = __hash__ = __getitem__ = _stop
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __round__ = _stop
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _stop
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _stop
    __str__ = __format__ = _stop

    def __iter__(self) -> Iterator[Any]:
        self._stop()


class Unfollowed(Exception):
    """A value is needed that is not known."""

    def __init__(self, cause: Unknown | str) -> None:
        self.unknown = Unknown(cause) if isinstance(cause, str) else cause
        super().__init__(self.unknown.why)


class Misfit(Unfollowed):
    """The shapes of two tensors disagree. They may agree for another shape of input."""


class Size(int):
    """A number that stems from a constructor's argument. Where it is a size, the weights overrule it."""

"""How a long job tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]  # what is under way, how much is done, out of how much

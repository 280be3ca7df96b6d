"""What a report says of the settings behind its figures."""

from typing import NamedTuple


class Fact(NamedTuple):
    """A setting that a result depends on, and where it came from. Both are for display alone."""

    value: str
    origin: str  # such as option, file, known model, data or default

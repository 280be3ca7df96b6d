"""What every reader of data offers, and the requests that it answers."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mlp_eval.arrays import Array

if TYPE_CHECKING:
    from mlp_eval.categories import Categories


class Numbers(NamedTuple):
    """Asks for these columns side by side, as rows of numbers. Places count the numbers of such a row."""

    columns: tuple[int, ...]
    as_one_row: bool = False  # for an array that is a single sample
    gaps: frozenset[int] = frozenset()  # the places in which a gap is read as NaN, and is no error
    categories: tuple[tuple[int, "Categories"], ...] = ()  # the places that are read as text, and coded


class Labels(NamedTuple):
    """Asks for cells that may be numbers or names."""

    columns: tuple[int, ...]
    as_text: bool = False  # so that 1.1 and 1.10 stay apart
    role: str = "labels"  # or `ids`, which may be empty


class Pictures(NamedTuple):
    """Asks for image files as rows of pixels, in 0..255."""

    shape: tuple[int, ...]  # (height, width), or that with 3 channels first or last
    prepare: str | None  # how to make an image fit
    prepare_all: bool  # even those that fit as they are


Request = Numbers | Labels | Pictures
Parts = Generator[list[Array], None, None]  # each has an array for each request, over the same rows


class Source(ABC):
    """Rows in numbered columns. Each kind of source describes its columns in its own terms."""

    name: str
    split: str | None = None
    files: list[str] | None = None  # where each row is a file
    takes_encoding = False  # whether --encoding says how it is read
    takes_sheet = False

    @abstractmethod
    def read(self, requests: Sequence[Request], rows: int) -> Parts:
        """All rows in order, in parts of about `rows` where the format leaves a choice."""

    def count(self, requests: Sequence[Request]) -> int | None:
        """The number of rows, if it is known without reading them."""
        return None

    def sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        """About `rows` rows from all over the source, if it can get them without reading all."""
        return None

    def value_bytes(self, request: Request) -> int:
        return 8

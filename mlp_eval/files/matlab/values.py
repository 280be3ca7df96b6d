"""What the readers of MATLAB's formats share."""

from typing import TypeVar

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.files.records import Record

T = TypeVar("T")
SAVE_AGAIN = "Save its matrices again, as in: save -v7 net.mat W1 b1 W2 b2"


class Allowance:
    """A limit on a sum over the whole file."""

    def __init__(self, most: int, what: str = "bytes after decompression") -> None:
        self.most, self.what, self.spent = most, what, 0

    def spend(self, amount: int) -> None:
        self.spent += amount
        limits.check(self.spent, self.most, self.what)


def unread(class_name: str) -> Record:
    """Stands for a value of which only the class is known."""
    return Record(f"MATLAB {class_name}")


def one_or_all(items: list[T]) -> T | list[T]:
    return items[0] if len(items) == 1 else items


def characters_of(units: Array) -> str:
    """A character for each unit of UTF-16, since the halves of a pair lie apart in a matrix."""
    return units.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def texts_of(by_column: str, height: int) -> str | list[str]:
    """The rows of a matrix of characters, without the padding that makes them one length."""
    rows = (by_column[row::height].rstrip("\0").rstrip() for row in range(height))
    return one_or_all([row.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for row in rows])

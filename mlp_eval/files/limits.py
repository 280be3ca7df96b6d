"""The largest inputs that are accepted. Each is far above what a real MLP or dataset needs."""

from mlp_eval.errors import FileError

FILE_BYTES = 2 << 30  # for files that are read whole: weights, and pickled data
UNPACKED_BYTES = 512 << 20
ANY_RATIO_BYTES = 64 << 20  # above this size, a file may not unpack to more than RATIO times its own
RATIO = 200
PARAMETERS = 250_000_000
LAYERS = 1_000
TENSORS = 50_000
CLASSES = 10_000
TRANSFORMERS = 2_000  # saved apart from each other, as in a dict by column
FEATURES = 1_000_000
COLUMNS_IN_ALL_STEPS = 20_000_000  # of preprocessing
DEGREE = 100  # of polynomial features
COLUMNS_OF_ONNX_VALUES = 2_000_000  # ahead of the first layer, where each is followed by itself
TENSORFLOW_CELLS = 25_000_000  # of all the tensors that are worked out in following a graph
CURVE_SCORES = 250_000_000  # rows times classes, which exact curves must hold at 8 bytes each
STORED_ROWS = 1_000_000_000  # of a Parquet or Arrow file, in which a few bytes may stand for any number
MATLAB_ENTRIES = 1_000_000  # cells, fields of structs and rows of text, in all
NESTING = 100
CODE_CHARACTERS = 2_000_000  # in one file, without a notebook's outputs
CODE_FILES = 100
CODE_STEPS = 1_000_000  # expressions and statements that are followed
CODE_DEPTH = 40  # of calls
LINE_CHARACTERS = 16 << 20
COPIED_BYTES = 2 << 30  # of a temporary copy: a pipe's content, or text that was in another encoding
SHEET_CELLS = 20_000_000
IMAGE_PIXELS = 80_000_000


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise FileError(f"it is past the limit of {limit:,} {what}.")


def unpacked_limit(packed_bytes: int) -> int:
    """How far a compressed file that is read whole may expand."""
    return max(packed_bytes, min(UNPACKED_BYTES, max(ANY_RATIO_BYTES, RATIO * packed_bytes)))

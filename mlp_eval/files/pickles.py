"""The one unpickler. It parses a pickle into inert records, and imports and calls nothing that it names."""

import io
import math
import pickle
import struct
from collections import Counter
from collections.abc import Callable
from typing import IO, Any, ClassVar

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.records import BUILDERS, Builders, Record, as_array

TOO_DEEP = "levels of nesting"
HOLDS_OBJECTS = 1  # among the flags of a NumPy dtype


class _Tuple(tuple[Any, ...]):
    """Hashed by identity: hashing a deeply nested tuple by value overflows the C stack."""

    __hash__ = object.__hash__


def _then_wrap(load_tuple: Callable[[Any], None]) -> Callable[[Any], None]:
    def load(parser: Any) -> None:
        load_tuple(parser)
        parser.stack[-1] = _Tuple(parser.stack[-1])

    return load


class _Parser(pickle._Unpickler):
    """Python's own opcode loop, with every opcode that would call something made to record it instead."""

    stack: list[Any]
    read: Callable[[int], bytes]

    def __init__(self, file: IO[bytes], depth: int) -> None:
        limits.check(depth, limits.NESTING, TOO_DEEP)
        super().__init__(file, encoding="latin-1")  # Python 2 kept arrays' bytes in strings
        self.file = file
        self.depth = depth

    def find_class(self, module: str, name: str) -> Record:
        if "\r" in module + name:
            raise ValueError("a name ends in a carriage return")
        return Record(f"{module}.{name}")

    def persistent_load(self, identity: Any) -> Any:
        if identity[0] == "module":  # a legacy PyTorch file's note of a class, with its source
            return identity[1]
        return Record("persistent_id", identity)

    def get_extension(self, code: int) -> None:
        self.stack.append(Record(f"extension {code}"))

    def _instantiate(self, callee: Record, arguments: Any) -> None:
        if callee.name in ("copyreg._reconstructor", "copy_reg._reconstructor"):
            callee, arguments = arguments[0], ()
        self.stack.append(Record(callee.name, arguments))

    def call(self) -> None:
        arguments = self.stack.pop()
        self._instantiate(self.stack.pop(), arguments)

    def call_with_keywords(self) -> None:
        self.stack.pop()
        self.call()

    def set_state(self) -> None:
        state = self.stack.pop()
        record = self.stack[-1]
        if not isinstance(record, Record):
            raise ValueError("state is given to a plain value")
        record.state = state
        if record.name.endswith("joblib.numpy_pickle.NumpyArrayWrapper"):
            record.name, record.state = "joblib array", self.read_joblib_array(build(state))

    def read_joblib_array(self, header: dict[str, Any]) -> Any:
        """joblib writes an array's bytes into the stream, straight after its header."""
        dtype, shape = header["dtype"], header["shape"]
        is_read = not isinstance(dtype, Record)
        if dtype.hasobject if is_read else dtype.state[7] & HOLDS_OBJECTS:
            return parse(self.file, self.depth + 1)
        if header.get("numpy_array_alignment_bytes"):
            self.file.read(self.file.read(1)[0])
        item_bytes = dtype.itemsize if is_read else int(dtype.arguments[0][1:])  # such as V64 or M8
        content = self.file.read(math.prod(shape) * item_bytes)
        # Dates, and the nodes of a decision tree, stay a record, as they do in a plain pickle.
        if not is_read:
            return Record("numpy.ndarray", (content, dtype))
        return as_array(content, dtype, shape, header["order"])

    def read_bytearray(self) -> None:
        # The original takes the memory before it knows that the bytes are there.
        self.stack.append(self.read(struct.unpack("<Q", self.read(8))[0]))

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **pickle._Unpickler.dispatch,
        **{opcode: _then_wrap(pickle._Unpickler.dispatch[opcode]) for opcode in b"t\x85\x86\x87"},
        pickle.REDUCE[0]: call,
        pickle.NEWOBJ[0]: call,
        pickle.NEWOBJ_EX[0]: call_with_keywords,
        pickle.BUILD[0]: set_state,
        pickle.BYTEARRAY8[0]: read_bytearray,
    }


def parse(file: IO[bytes], depth: int = 0) -> Any:
    """The next pickle in a stream, as plain containers and records."""
    return _Parser(file, depth).load()


def build(root: Any, more_builders: Builders | None = None) -> Any:
    """Replaces the records on the allow-list by arrays and plain values. All others stay records."""
    builders = {**BUILDERS, **(more_builders or {})}
    built: dict[int, tuple[Any, Any]] = {}  # the original is kept, so that its id is not used again

    uses: Counter[int] = Counter()

    def visit(node: Any, depth: int) -> Any:
        if not isinstance(node, (list, tuple, dict, Record)):
            return node
        if id(node) in built:
            return built[id(node)][1]
        limits.check(depth, limits.NESTING, TOO_DEEP)
        built[id(node)] = node, None  # a reference back to an ancestor reads as None
        value: Any
        if isinstance(node, Record):
            value = Record(node.name, visit(node.arguments, depth + 1))
            value.state, value.entries, value.elements = (
                visit(part, depth + 1) for part in (node.state, node.entries, node.elements)
            )
            if node.name in builders:
                _count_uses(value, uses)
                value = builders[node.name](value)
        elif isinstance(node, dict):
            value = {key: visit(child, depth + 1) for key, child in node.items()}
        else:
            value = [visit(child, depth + 1) for child in node]
        built[id(node)] = node, value
        return value

    return visit(root, 0)


def _count_uses(record: Record, uses: Counter[int]) -> None:
    """A builder may copy its content, so a small file could fill the memory by naming one many times."""
    for parts in record.arguments, record.state:
        for part in parts[:5] if isinstance(parts, list) else ():
            if isinstance(part, (str, bytes, list)) and len(part) > 1000:
                uses[id(part)] += 1
                limits.check(uses[id(part)], 8, "arrays made from the same bytes")


def loads(content: bytes, more_builders: Builders | None = None) -> Any:
    """Several pickles in a row, as repeated `pickle.dump` writes them, come back as a list."""
    file, end = io.BytesIO(content), len(content.rstrip(b"\0\r\n "))
    try:
        trees = [parse(file)]
        while file.tell() < end:
            limits.check(len(trees), limits.TENSORS, "entries")
            trees.append(parse(file))
        return build(trees if len(trees) > 1 else trees[0], more_builders)
    except FileError:
        raise
    except Exception:
        # An intact pickle holds such byte pairs too, so this can be told but never repaired.
        if 0 < content.count(b"\n") == content.count(b"\r\n"):
            raise FileError(
                "its line ends were turned into CRLF, as Git's autocrlf or a text editor does, "
                "which ruins a pickle. Download it again, as a binary file."
            ) from None
        raise

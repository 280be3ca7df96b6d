"""Names the formats of saved models that are not read, so that an intact file is never called damaged."""

import os
import re

from mlp_eval.errors import FileError

SAVED_MODEL = "a TensorFlow SavedModel", "Save the model as .keras or .h5, or convert it to ONNX."
SIGNATURES = {
    # ONNX starts alike, but with a version above 1 and a short name.
    rb"\x08\x01\x12[\x80-\xff]": SAVED_MODEL,
    rb"\n.{1,3}\n.{1,80}\x12(\x0bPlaceholder|\x05Const)": (
        "a frozen TensorFlow graph",
        "Convert it to ONNX.",
    ),
}
# Each by a name that only it holds: a file in a folder, a member of an archive, or a key in JSON.
MARKS = {
    "saved_model.pb": SAVED_MODEL,
    "saved_model.pbtxt": SAVED_MODEL,
    "schema.json": ("a skops file", "Save the model with joblib."),
    "archive_format": ("a program of torch.export", "Save the model's state_dict(), or export it to ONNX."),
}
CHECKPOINT_NAME = r".*\.(index|data-\d{5}-of-\d{5})"


def expect_readable_content(content: bytes, path: str) -> None:
    for pattern, (what, advice) in SIGNATURES.items():
        if re.match(pattern, content[:200], re.DOTALL):
            raise _unread(what, advice)
    if re.fullmatch(CHECKPOINT_NAME, os.path.basename(path)):
        raise _unread("part of a TensorFlow checkpoint", "Save the model as .keras or .h5.")


def expect_readable_names(names: list[str]) -> None:
    """The names are a folder's files, an archive's members, or a JSON document's keys."""
    for name in names:
        if mark := MARKS.get(name.rpartition("/")[2]):
            raise _unread(*mark)


def _unread(what: str, advice: str) -> FileError:
    return FileError(f"it is {what}, which is not read. {advice}")

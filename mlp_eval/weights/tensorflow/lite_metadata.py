"""What the metadata of a TensorFlow Lite file say of its input and its classes.

They are a flatbuffer of their own, whose schema the `tflite` package lacks. The files that they
name are in a zip archive at the end of the model's.
"""

from collections.abc import Sequence
from typing import Any

from flatbuffers.number_types import Float32Flags
from flatbuffers.table import Table

from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.files.content import open_archive, read_member
from mlp_eval.model import Model
from mlp_eval.scaling import scale_question
from mlp_eval.weights.author_notes import with_notes
from mlp_eval.weights.tensors import refuse

# The places of the fields in the tables of metadata_schema.fbs, and the values of its enums.
GRAPHS = 3
INPUTS, OUTPUTS, STEPS_OF_INPUTS, STEPS_OF_OUTPUTS = 2, 3, 5, 6
STEPS, FILES = 4, 6
FILE_NAME, FILE_TYPE, AXIS_LABELS = 0, 2, 2
STEP_TYPE, STEP_OPTIONS, NORMALIZATION = 0, 1, 1
MEAN, STD = 0, 1
OTHER_STEPS = {2: "a calibration of the scores", 3: "a threshold for the scores"}


def with_metadata(model: Model, metadata: bytes, outputs: Sequence[int], content: bytes) -> Model:
    """`outputs` are the places of those that the model gives, and `content` is the whole file."""
    for graph in _tables(Table(metadata, int.from_bytes(metadata[:4], "little")), GRAPHS)[:1]:
        given = [each for at, each in enumerate(_tables(graph, OUTPUTS)) if at in outputs]
        for step in _steps(graph, STEPS_OF_INPUTS, _tables(graph, INPUTS)[:1]):
            model = _with_normalization(model, step)
        for step in _steps(graph, STEPS_OF_OUTPUTS, given):
            _refuse(step)
        # Further lists are the same labels in other languages.
        files = [file for each in given for file in _tables(each, FILES)]
        for file in [file for file in files if _byte(file, FILE_TYPE) == AXIS_LABELS][:1]:
            model = _with_labels(
                model, file.String(_place(file, FILE_NAME)).decode(errors="replace"), content
            )
    return model


def _steps(graph: Any, field: int, tensors: list[Any]) -> list[Any]:
    return _tables(graph, field) + [step for each in tensors for step in _tables(each, STEPS)]


def _refuse(step: Any) -> None:
    what = OTHER_STEPS.get(_byte(step, STEP_TYPE), "a step outside the graph")
    refuse("Its metadata", f"ask for {what}, which is not applied")


def _with_normalization(model: Model, step: Any) -> Model:
    """It is what an app should do to the input, and often a template's value. So it is only a hint."""
    if _byte(step, STEP_TYPE) != NORMALIZATION:
        _refuse(step)
    options = Table(step.Bytes, step.Indirect(_place(step, STEP_OPTIONS)))
    mean, std = (options.GetVectorAsNumpy(Float32Flags, _offset(options, field)) for field in (MEAN, STD))
    if not mean.any() and (std == 1).all():
        return model
    means, stds = (listing([f"{value:g}" for value in values[:5]], 4) for values in (mean, std))
    return model.asking(scale_question(f"its metadata give the input a mean of {means} and a std of {stds}"))


def _with_labels(model: Model, name: str, content: bytes) -> Model:
    archive = open_archive(content)
    if name not in archive.namelist():
        raise FileError(f"its metadata name the labels {name[:60]}, which it does not hold.")
    lines = read_member(archive, name).decode("utf-8-sig", errors="replace").strip().splitlines()
    labels = tuple(line.strip() for line in lines)
    if len(labels) == model.output_width == 1 or model.task == "regression":  # they name no classes
        return model
    if not len(labels) == len(set(labels)) == model.class_count:
        refuse(
            name, f"lists {len(set(labels))} distinct labels, but the model has {model.class_count} classes"
        )
    return with_notes(model, {"class_names": list(labels)})


def _offset(table: Any, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _place(table: Any, field: int) -> int:
    return int(table.Pos) + _offset(table, field)


def _byte(table: Any, field: int) -> int:
    return int(table.Bytes[_place(table, field)]) if _offset(table, field) else 0


def _tables(table: Any, field: int) -> list[Any]:
    if not (offset := _offset(table, field)):
        return []
    limits.check(count := table.VectorLen(offset), limits.LAYERS, "entries in a list of metadata")
    return [Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * at)) for at in range(count)]

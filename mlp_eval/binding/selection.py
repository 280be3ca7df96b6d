"""Which part of the data a model takes as its features, and which as its labels."""

from collections.abc import Mapping
from typing import NamedTuple

from mlp_eval.data.source import Labels, Request
from mlp_eval.errors import Question
from mlp_eval.facts import Fact
from mlp_eval.graph.steps import Graph


class Selection(NamedTuple):
    """With `questions` it is only provisional, and serves to find the other open facts."""

    features: Request
    labels: Labels | None = None
    preprocessing: Graph | None = None  # from the features to the network's inputs
    label_titles: tuple[str, ...] = ()  # where a header gives them
    is_image: bool = False  # by its source or its shape
    image_shape: tuple[int, ...] | None = None
    feature_names: tuple[str, ...] | None = None  # as the data call them
    is_by_name: bool = False
    inferred_label_column: str | None = None  # its title, where no option named it
    facts: Mapping[str, Fact] = {}
    questions: tuple[Question, ...] = ()

    @property
    def requests(self) -> tuple[Request, ...]:
        return (self.features, self.labels) if self.labels else (self.features,)


def image_shape_question(inputs: int) -> Question:
    about = f"how an image makes the model's {inputs} inputs"
    return Question("image-shape", about, "H,W (grey), H,W,3 or 3,H,W (RGB)")

"""The many ways in which authors name an activation."""

import re

from mlp_eval.files.records import Record
from mlp_eval.graph.activations import FUNCTIONS
from mlp_eval.weights.builder import OUTPUTS
from mlp_eval.weights.tensors import refuse

# As they are spelt without case, punctuation and the filler below.
SPELLINGS = {name.replace("-", ""): name for name in (*FUNCTIONS, *OUTPUTS)}
SPELLINGS |= {"logistic": "sigmoid", "expit": "sigmoid", "sigm": "sigmoid", "swish": "silu"}
SPELLINGS |= {"lrelu": "leaky-relu", "linear": "identity"}
UNSUPPORTED = {"prelu", "rrelu", "celu", "glu", "logsigmoid"}
FILLER = r"activation|function|layer|dense|withloss$|\d+$(?<!relu6)"


def activation_name(node: object) -> str | None:
    """The activation that a text, a class, a function or a method is named after."""
    if isinstance(node, Record):
        node = node.arguments[-1] if node.kind == "getattr" and node.arguments else node.kind
    if not isinstance(node, str) or len(node) > 100:
        return None
    last_word = node.partition("(")[0].rpartition(".")[2]
    spelling = re.sub(FILLER, "", re.sub(r"[\W_]", "", last_word.lower()))
    return spelling if spelling in UNSUPPORTED else SPELLINGS.get(spelling)


def expect_supported(title: str, name: str) -> None:
    if name in UNSUPPORTED:
        refuse(title, f"names the activation {name}, which is not supported")

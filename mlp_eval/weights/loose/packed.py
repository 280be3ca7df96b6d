"""Dense layers that are stored otherwise than as a matrix and a bias."""

from itertools import pairwise

from mlp_eval.errors import FileError, MissingFacts, listing
from mlp_eval.weights.loose.naming import Tensor, is_vector, words
from mlp_eval.weights.loose.order import LAYOUT_QUESTION, Dense, stem


def with_bias_columns(denses: list[Dense], layouts: list[str]) -> tuple[list[Dense], list[str]]:
    """In Ng's course, each Theta takes one input more than the layer before gives: the first is its bias."""
    if len(denses) < 2 or len({stem(dense.key) for dense in denses}) > 1:
        return denses, layouts
    surplus = {
        layout: {len(b.matrix(layout)) - a.matrix(layout).shape[1] for a, b in pairwise(denses)}
        for layout in layouts
    }
    fitting = [layout for layout in layouts if surplus[layout] == {1}]
    is_plain_chain = {0} in surplus.values()
    is_theta = all("theta" in words(dense.weights.name) for dense in denses)
    if not fitting or (is_plain_chain and not is_theta):
        return denses, layouts
    if not is_theta:
        raise FileError(
            f"{listing([dense.name for dense in denses])} seem to hold their biases, but not whether first "
            "or last. Save the biases apart; or, if they come first, name the matrices Theta1, Theta2, ..."
        )
    if is_plain_chain or len(fitting) > 1:
        raise MissingFacts("", [LAYOUT_QUESTION])
    return [_split(dense, fitting[0]) for dense in denses], fitting


def _split(dense: Dense, layout: str) -> Dense:
    name, matrix = dense.weights.name, dense.matrix(layout)
    weights = matrix[1:] if layout == "in-out" else matrix[1:].T
    return Dense(dense.key, Tensor(name, weights), Tensor(f"the bias in {name}", matrix[0]))


def unflattened(denses: list[Dense], layout: str | None) -> list[Dense]:
    """A matrix that was written one value a line has as many outputs as its bias has values."""
    sizes = [(dense.weights.values.size, dense.bias.values.size if dense.bias else 0) for dense in denses]
    if not (
        all(is_vector(dense.weights.values) for dense in denses)
        and all(outputs and not size % outputs for size, outputs in sizes)
        and any(size > outputs > 1 for size, outputs in sizes)
    ):
        return denses
    if not layout:
        raise MissingFacts("", [LAYOUT_QUESTION._replace(hint="each is stored flat, and is read row by row")])
    shapes = [(-1, outputs) if layout == "in-out" else (outputs, -1) for _, outputs in sizes]
    return [
        dense._replace(weights=Tensor(dense.weights.name, dense.weights.values.reshape(shape)))
        for dense, shape in zip(denses, shapes, strict=True)
    ]

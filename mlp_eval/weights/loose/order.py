"""Finds the order in which dense layers run, from their names and shapes."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple, NoReturn

from mlp_eval.arrays import Array
from mlp_eval.errors import MissingFacts, Question, listing
from mlp_eval.weights.loose.naming import Key, Tensor

FIRST_WORDS = {"in", "input", "first", "ih", "xh"}
LAST_WORDS = {"out", "output", "last", "final", "head", "classifier", "logits", "ho", "hy"}
SEARCH_STEPS = 200_000
NAME_THE_CODE = "Name the .py or .ipynb file that defines the model with --code"
LAYOUT_QUESTION = Question(
    "layout", "which way round the weight matrices are", "in-out (x @ W + b) or out-in (W @ x + b)"
)


class Dense(NamedTuple):
    key: Key
    weights: Tensor
    bias: Tensor | None

    @property
    def name(self) -> str:
        return layer_name(self.weights.name)

    def matrix(self, layout: str) -> Array:
        values = self.weights.values
        if values.ndim == 1:  # a single output unit
            return values[:, None]
        return values if layout == "in-out" else values.T


def layer_name(tensor_name: str) -> str:
    layer, _, role = tensor_name.rpartition(".")
    return layer if layer and role in ("weight", "weights", "kernel", "running_mean") else tensor_name


def ask_for_order(names: list[str], hint: str = "") -> NoReturn:
    values = f"a comma list of {listing(names, 40)}"
    raise MissingFacts("", [Question("layer-order", "the order in which the layers run", values, hint)])


def are_pytorchs(denses: list[Dense]) -> bool:
    return all(dense.weights.name.rpartition(".")[2] == "weight" for dense in denses)


def only_chain(
    denses: list[Dense], layouts: list[str], order: list[str] | None, file_order: Sequence[str] = ()
) -> tuple[str, list[Dense]]:
    """The only order and orientation that names and shapes leave. `file_order` decides among several."""
    if order:
        denses = sorted(denses, key=lambda dense: order.index(dense.name))
    attempts: list[tuple[list[list[Dense]], dict[Key, int]]]
    attempts = [([denses], {})] if order else [(_runs(denses), _named_ends(denses))]
    # W1, W2 number the steps. Modules such as fc1, fc2 may run in any order, which shapes can show.
    if not order and all(dense.name != dense.weights.name for dense in denses) and len(layouts) == 1:
        attempts.append(([[dense] for dense in denses], {}))
    for runs, ends in attempts:
        found = [(layout, chain) for layout in layouts for chain in islice(_chains(runs, ends, layout), 2)]
        if len(found) > 1 and (chain := _in_order_of(file_order, runs)):
            found = [(layout, chain) for layout in layouts if any(_chains([chain], ends, layout))] or found
        if len(found) == 1:
            return found[0]
        if len({layout for layout, _ in found}) > 1:
            raise MissingFacts("", [LAYOUT_QUESTION])
        if found:
            hint = "--code would tell, given the file that defines the model" if are_pytorchs(denses) else ""
            ask_for_order([dense.name for dense in denses], hint)
    # No chain. Building the likeliest one names the tensor at fault.
    return min(layouts, key=lambda layout: _breaks(denses, layout)), denses


def _in_order_of(stems: Sequence[str], runs: list[list[Dense]]) -> list[Dense]:
    """The layers as their files were given. Empty if that is against the numbers in their names."""
    denses = [dense for run in runs for dense in run]
    places = {
        dense.key: at
        for at, name in enumerate(stems)
        for dense in denses
        if f"{dense.weights.name}.".startswith(f"{name}.")
    }
    if len(set(places.values())) < len(denses):
        return []
    is_against = any(places[a.key] > places[b.key] for run in runs for a, b in pairwise(run))
    return [] if is_against else sorted(denses, key=lambda dense: places[dense.key])


def _breaks(chain: list[Dense], layout: str) -> int:
    return sum(a.matrix(layout).shape[1] != len(b.matrix(layout)) for a, b in pairwise(chain))


def stem(key: Key) -> Key:
    """What fc1 and fc2 have in common."""
    return tuple(word if isinstance(word, str) else 0 for word in key)


def numbers_in(key: Key) -> list[int]:
    return [word for word in key if isinstance(word, int)]


def _runs(denses: list[Dense]) -> list[list[Dense]]:
    """Layers whose names differ only in their numbers, in the order of those numbers."""
    runs: dict[Key, list[Dense]] = {}
    for dense in denses:
        runs.setdefault(stem(dense.key), []).append(dense)
    return list(runs.values())


def _named_ends(denses: list[Dense]) -> dict[Key, int]:
    """The positions of layers with names such as fc_in and fc_out."""
    ends = {}
    for position, markers in (0, FIRST_WORDS), (len(denses) - 1, LAST_WORDS):
        marked = [dense.key for dense in denses if markers & set(dense.key)]
        if len(marked) == 1:
            ends[marked[0]] = position
    return ends


def _chains(runs: list[list[Dense]], ends: dict[Key, int], layout: str) -> Iterator[list[Dense]]:
    """Each interleaving of the runs in which every layer takes what the one before it gives."""
    denses = [dense for run in runs for dense in run]
    paths: list[tuple[list[Dense], tuple[int, ...]]] = [([], (0,) * len(runs))]
    steps = 0
    while paths:
        chain, taken = paths.pop()
        if len(chain) == len(denses):
            yield chain
        for index, (run, count) in enumerate(zip(runs, taken, strict=True)):
            steps += 1
            if count == len(run) or ends.get(run[count].key, len(chain)) != len(chain):
                continue
            if not _breaks([*chain[-1:], run[count]], layout):
                paths.append(([*chain, run[count]], (*taken[:index], count + 1, *taken[index + 1 :])))
                steps += len(denses) // 20
        if steps > SEARCH_STEPS:
            ask_for_order([dense.name for dense in denses])

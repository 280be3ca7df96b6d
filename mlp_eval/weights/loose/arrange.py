"""Orders and orients named arrays, for files that hold no description of the model."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple, NoReturn

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.files import limits
from mlp_eval.graph.activations import IDENTITY
from mlp_eval.model import Model
from mlp_eval.weights.builder import Affine, Builder, batch_norm
from mlp_eval.weights.choices import BATCHNORM_QUESTION, Choices, activation_question
from mlp_eval.weights.loose.naming import Group, Key, Tensor, group_by_layer, words
from mlp_eval.weights.tensors import checked, refuse

LAYOUTS = ("in-out", "out-in")
FIRST_WORDS = {"in", "input", "first"}
LAST_WORDS = {"out", "output", "last", "final", "head", "classifier", "logits"}
SEARCH_STEPS = 200_000
LAYOUT_QUESTION = Question(
    "layout", "which way round the weight matrices are", "in-out (x @ W + b) or out-in (W @ x + b)"
)


class Dense(NamedTuple):
    key: Key
    weights: Tensor
    bias: Tensor | None

    @property
    def name(self) -> str:
        return _layer_name(self.weights.name)

    def matrix(self, layout: str) -> Array:
        values = self.weights.values
        if values.ndim == 1:  # a single output unit
            return values[:, None]
        return values if layout == "in-out" else values.T


class Norm(NamedTuple):
    key: Key
    affine: Affine


def arrange(
    arrays: dict[str, Array], choices: Choices, usual_layout: str | None = None, usual_eps: float = 1e-5
) -> Model:
    """`usual_layout` and `usual_eps` are the conventions of the framework that wrote the file."""
    eps = usual_eps if choices.batchnorm_eps is None else choices.batchnorm_eps
    denses, loose_biases, norms = _sort_out(group_by_layer(arrays), eps)
    if not denses:
        raise FileError("it holds no weight matrices.")
    limits.check(len(denses), limits.LAYERS, "layers")
    layouts = _layouts(denses, choices.layout, usual_layout or _layout_by_names(denses))
    if choices.layer_order:
        _check_order(choices.layer_order, [dense.name for dense in denses], norms)
    layout, chain = _the_chain(denses, layouts, choices.layer_order)
    chain = _pair_by_size(chain, loose_biases, layout)
    places = _place_norms(chain, norms, layout, choices.layer_order)

    builder = Builder()
    for position in range(len(chain) + 1):
        for norm in norms:
            if places[norm.key] == position:
                builder.add_affine(norm.affine)
        if 0 < position < len(chain):
            builder.add_activation("activation", IDENTITY)
        if position < len(chain):
            _, weights, bias = chain[position]
            bias_name, bias_values = bias or ("", None)
            builder.add_dense(weights.name, chain[position].matrix(layout), bias_values, bias_name)
    model = builder.finish(is_chain_on_trust=True, options_overrule=True)
    if len(chain) > 1:
        model = model.asking(activation_question())
    if any(0 < place < len(chain) for place in places.values()):
        model = model.asking(BATCHNORM_QUESTION)
    if norms:
        origin = "default" if choices.batchnorm_eps is None else "option"
        model = model.noting(batchnorm_eps=Fact(f"{eps:g}", origin))
    for name, stated in ("layout", choices.layout), ("layer_order", ",".join(choices.layer_order or ())):
        if stated:
            model = model.noting(**{name: Fact(stated, "option")})
    return model


def _layer_name(tensor_name: str) -> str:
    layer, _, role = tensor_name.rpartition(".")
    return layer if layer and role in ("weight", "weights", "kernel", "running_mean") else tensor_name


def _sort_out(groups: dict[Key, Group], eps: float) -> tuple[list[Dense], list[Tensor], list[Norm]]:
    denses, loose_biases, norms = [], [], []
    for key in sorted(groups, key=lambda key: [(isinstance(word, str), word) for word in key]):
        group = groups[key]
        if "runningmean" in group and "runningvar" in group:
            if "weight" not in group or group["weight"].values.ndim == 1:  # PyTorch's names for the two
                group = {{"weight": "gamma", "bias": "beta"}.get(role, role): group[role] for role in group}
            parts = {role: checked(*group.pop(role)) for role in ("gamma", "beta") if role in group}
            mean, variance = group.pop("runningmean"), group.pop("runningvar")
            affine = batch_norm(
                _layer_name(mean.name),
                parts.get("gamma"),
                parts.get("beta"),
                mean.values,
                variance.values,
                eps,
            )
            norms.append(Norm(key, affine))
        weights, bias = group.pop("weight", None), group.pop("bias", None)
        for stray in group.values():
            refuse(stray.name, "belongs to a normalisation whose running statistics are not beside it")
        if weights:
            _check_dense(weights, bias)
            denses.append(Dense(key, weights, bias))
        elif bias:
            loose_biases.append(bias)
    return denses, loose_biases, norms


def _check_dense(weights: Tensor, bias: Tensor | None) -> None:
    shape = weights.values.shape
    if len(shape) > 2:
        refuse(weights.name, f"has the shape {shape}, as a convolution's weights have")
    if len(shape) < 2 and not (shape and bias and bias.values.size == 1):
        refuse(
            weights.name, f"has the shape {shape}: it is no dense layer (a LayerNorm? a PReLU? a short row?)"
        )
    if not bias and re.search(r"(?i)(^|[._])emb(ed(ding)?s?)?([._\d]|$)", weights.name):
        refuse(weights.name, "is an embedding")
    if bias and bias.values.size != max(bias.values.shape, default=1):
        raise FileError(f"{bias.name} has the shape {bias.values.shape}, which is not a vector's.")


def _layout_by_names(denses: list[Dense]) -> str | None:
    names = [dense.weights.name for dense in denses]
    if all(name == "weight" or name.endswith(".weight") for name in names) or sorted(names) == ["V", "W"]:
        return "out-in"
    return "in-out" if all({"kernel", "coefs"} & set(words(name)) for name in names) else None


def _layouts(denses: list[Dense], stated: str | None, usual: str | None) -> list[str]:
    """The orientations that the biases allow. One holds for the whole file."""
    if stated:
        return [stated]
    misfits = {
        layout: sum(bool(d.bias and d.bias.values.size != d.matrix(layout).shape[1]) for d in denses)
        for layout in LAYOUTS
    }
    best = [layout for layout in LAYOUTS if misfits[layout] == min(misfits.values())]
    return [usual] if usual in best else best


def _check_order(order: list[str], dense_names: list[str], norms: list[Norm]) -> None:
    names = dense_names + [norm.affine.name for norm in norms]
    if sorted(order) not in (sorted(names), sorted(dense_names)):
        raise UsageError(f"--layer-order must name each of these once: {listing(names, 40)}.")


def _ask_for_order(names: list[str]) -> NoReturn:
    values = f"a comma list of {listing(names, 40)}"
    raise MissingFacts("", [Question("layer-order", "the order in which the layers run", values)])


def _the_chain(denses: list[Dense], layouts: list[str], order: list[str] | None) -> tuple[str, list[Dense]]:
    """The only order and orientation that names and shapes leave."""
    if order:
        denses = sorted(denses, key=lambda dense: order.index(dense.name))
    attempts: list[tuple[list[list[Dense]], dict[Key, int]]]
    attempts = [([denses], {})] if order else [(_runs(denses), _named_ends(denses))]
    # W1, W2 number the steps. Modules such as fc1, fc2 may run in any order, which shapes can show.
    if not order and all(dense.name != dense.weights.name for dense in denses) and len(layouts) == 1:
        attempts.append(([[dense] for dense in denses], {}))
    for runs, ends in attempts:
        found = [(layout, chain) for layout in layouts for chain in islice(_chains(runs, ends, layout), 2)]
        if len(found) == 1:
            return found[0]
        if len({layout for layout, _ in found}) > 1:
            raise MissingFacts("", [LAYOUT_QUESTION])
        if found:
            _ask_for_order([dense.name for dense in denses])
    # No chain. Building the likeliest one names the tensor at fault.
    return min(layouts, key=lambda layout: _breaks(denses, layout)), denses


def _breaks(chain: list[Dense], layout: str) -> int:
    return sum(a.matrix(layout).shape[1] != len(b.matrix(layout)) for a, b in pairwise(chain))


def _stem(key: Key) -> Key:
    return tuple(word if isinstance(word, str) else 0 for word in key)


def _numbers(key: Key) -> list[int]:
    return [word for word in key if isinstance(word, int)]


def _runs(denses: list[Dense]) -> list[list[Dense]]:
    """Layers whose names differ only in their numbers, in the order of those numbers."""
    runs: dict[Key, list[Dense]] = {}
    for dense in denses:
        runs.setdefault(_stem(dense.key), []).append(dense)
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
            _ask_for_order([dense.name for dense in denses])


def _pair_by_size(chain: list[Dense], loose_biases: list[Tensor], layout: str) -> list[Dense]:
    """For names such as weights_input_hidden and bias_hidden, which do not pair up."""
    for bias in loose_biases:
        size = bias.values.size
        fitting = [at for at, dense in enumerate(chain) if dense.matrix(layout).shape[1] == size]
        if len(fitting) > 1:
            fitting = [at for at in fitting if _numbers(chain[at].key) == _numbers(words(bias.name))]
        if len(fitting) != 1 or chain[fitting[0]].bias:
            raise FileError(f"the bias {bias.name} has no weights that plainly belong to it.")
        chain[fitting[0]] = chain[fitting[0]]._replace(bias=bias)
    return chain


def _place_norms(
    chain: list[Dense], norms: list[Norm], layout: str, order: list[str] | None
) -> dict[Key, int]:
    """For each batch norm, how many dense layers run before it."""
    widths = [len(chain[0].matrix(layout)), *(dense.matrix(layout).shape[1] for dense in chain)]
    places = {}
    for key, (name, factor, _) in norms:
        fitting = [place for place, width in enumerate(widths) if width == factor.size]
        peers = [norm.key for norm in norms if norm.affine.factor.size == factor.size]
        if not fitting:
            raise FileError(f"{name} has {factor.size} units, but no layer has.")
        if order and name in order:
            places[key] = sum(order.index(dense.name) < order.index(name) for dense in chain)
        elif all(_stem(dense.key) == _stem(key) and dense.key != key for dense in chain):  # one Sequential
            places[key] = sum(dense.key < key for dense in chain)
        elif len(fitting) == len(peers) and len(set(map(_stem, peers))) == 1:
            places[key] = fitting[peers.index(key)]
        else:
            _ask_for_order([dense.name for dense in chain] + [norm.affine.name for norm in norms])
    return places

"""Orders and orients named arrays, for files that hold no description of the model."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.files import limits
from mlp_eval.graph.activations import IDENTITY
from mlp_eval.model import Model
from mlp_eval.weights.builder import Affine, Builder, batch_norm
from mlp_eval.weights.choices import BATCHNORM_QUESTION, Choices, activation_question
from mlp_eval.weights.loose.naming import Group, Key, Tensor, group_by_layer, is_vector, words
from mlp_eval.weights.loose.order import (
    NAME_THE_CODE,
    Dense,
    are_pytorchs,
    ask_for_order,
    layer_name,
    numbers_in,
    only_chain,
    stem,
)
from mlp_eval.weights.tensors import checked, refuse

LAYOUTS = ("in-out", "out-in")
SAVE_THE_OBJECT = "The book's params lack them: save the whole object, with pickle.dump(network, file)."


class Norm(NamedTuple):
    key: Key
    affine: Affine


def arrange(
    arrays: dict[str, Array],
    choices: Choices,
    usual_layout: str | None = None,
    usual_eps: float = 1e-5,
    file_order: Sequence[str] = (),
) -> Model:
    """The chain that the arrays form, with its activation left open.

    `usual_layout` and `usual_eps` are the conventions of the framework that wrote the file.
    `file_order` holds the stems of the arrays' files, if the user named those one by one.
    """
    eps = usual_eps if choices.batchnorm_eps is None else choices.batchnorm_eps
    denses, loose_biases, norms = _sort_out(group_by_layer(arrays), eps)
    if not denses:
        raise FileError("it holds no weight matrices.")
    limits.check(len(denses), limits.LAYERS, "layers")
    if is_vector(denses[0].weights.values):
        from mlp_eval.weights.loose.packed import unflattened

        denses = unflattened(denses, choices.layout)
    for dense in denses:
        _check_dense(dense.weights, dense.bias)
    layouts = _layouts(denses, choices.layout, usual_layout or _layout_by_names(denses))
    has_bias_columns = False
    if not (loose_biases or are_pytorchs(denses) or any(dense.bias for dense in denses)):
        from mlp_eval.weights.loose.packed import with_bias_columns

        denses, layouts = with_bias_columns(denses, layouts)
        has_bias_columns = bool(denses[0].bias)
    if choices.layer_order:
        _check_order(choices.layer_order, [dense.name for dense in denses], norms)
    layout, chain = only_chain(denses, layouts, choices.layer_order, file_order)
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
    model = _finished(builder, chain)
    if has_bias_columns:
        model = model.noting(biases=Fact("the first input of each Theta", "shapes"))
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


def _finished(builder: Builder, chain: list[Dense]) -> Model:
    try:
        return builder.finish(is_chain_on_trust=True, options_overrule=True)
    except FileError as misfit:
        if len(chain) > 1 and are_pytorchs(chain):
            raise FileError(f"{misfit} If its layers are no plain chain: {NAME_THE_CODE}.") from None
        raise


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
                layer_name(mean.name),
                parts.get("gamma"),
                parts.get("beta"),
                mean.values,
                variance.values,
                eps,
            )
            norms.append(Norm(key, affine))
        weights, bias = group.pop("weight", None), group.pop("bias", None)
        for stray in group.values():
            raise FileError(
                f"{stray.name} belongs to a normalisation whose running statistics are not beside it. "
                + (f"{NAME_THE_CODE}." if "." in stray.name else SAVE_THE_OBJECT)
            )
        if weights:
            denses.append(Dense(key, weights, bias))
        elif bias:
            loose_biases.append(bias)
    return denses, loose_biases, norms


def _check_dense(weights: Tensor, bias: Tensor | None) -> None:
    shape = weights.values.shape
    if len(shape) > 2:
        refuse(weights.name, f"has the shape {shape}, as a convolution's weights have")
    if len(shape) < 2 and not (shape and bias and bias.values.size == 1):
        why = f"has the shape {shape}: it is no dense layer (a LayerNorm? a PReLU? a short row?)"
        if weights.name.endswith(".weight"):
            raise FileError(f"{weights.name} {why}. {NAME_THE_CODE}.")
        refuse(weights.name, why)
    if not bias and re.search(r"(?i)(^|[._])emb(ed(ding)?s?)?([._\d]|$)", weights.name):
        refuse(weights.name, "is an embedding")
    if bias and not is_vector(bias.values):
        raise FileError(f"{bias.name} has the shape {bias.values.shape}, which is not a vector's.")


def _layout_by_names(denses: list[Dense]) -> str | None:
    names = [dense.weights.name for dense in denses]
    if are_pytorchs(denses) or sorted(names) == ["V", "W"]:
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


def _pair_by_size(chain: list[Dense], loose_biases: list[Tensor], layout: str) -> list[Dense]:
    """For names such as weights_input_hidden and bias_hidden, which do not pair up."""
    for bias in loose_biases:
        size = bias.values.size
        fitting = [at for at, dense in enumerate(chain) if dense.matrix(layout).shape[1] == size]
        if len(fitting) > 1:
            fitting = [at for at in fitting if numbers_in(chain[at].key) == numbers_in(words(bias.name))]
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
        elif all(stem(dense.key) == stem(key) and dense.key != key for dense in chain):  # one Sequential
            places[key] = sum(dense.key < key for dense in chain)
        elif len(fitting) == len(peers) and len(set(map(stem, peers))) == 1:
            places[key] = fitting[peers.index(key)]
        else:
            ask_for_order([dense.name for dense in chain] + [norm.affine.name for norm in norms])
    return places

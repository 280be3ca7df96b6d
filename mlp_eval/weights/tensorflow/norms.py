"""Finds the layer norms and RMS norms that a converter has spelled out."""

from mlp_eval.arrays import Array
from mlp_eval.graph.steps import Step
from mlp_eval.weights.tensorflow.trail import Trail, is_close


def as_product(trail: Trail, step: Step, value: int, inverse: int) -> bool:
    """A value over the root of its mean square. If it was centred first, that is layer norm."""
    if not (found := _inverse_root(trail, inverse)):
        return False
    squared, eps, gamma = found
    line = trail.core(value)
    x = _centred(trail, squared)
    if x is not None and _centred(trail, line.source) == x and not line.offset.any():
        return trail.put("layer-norm", step.name, x, line.factor * gamma, eps=eps)
    factor = trail.multiple(value, squared)
    return factor is not None and trail.put("rms-norm", step.name, squared, factor * gamma, eps=eps)


def as_sum(trail: Trail, step: Step, first: int, second: int) -> bool:
    """`x * inverse - mean * inverse`, as tf.nn.batch_normalization has it."""
    main, shift = trail.core(first), trail.core(second)
    terms = [trail.read_by("multiply", line.source) for line in (main, shift)]
    if not all(terms) or (step.operation == "subtract" and first != step.inputs[0]):
        return False
    sign = -1 if step.operation == "subtract" else 1
    for inverse in set(terms[0]) & set(terms[1]):
        found = _inverse_root(trail, inverse)
        if not found or (x := _centred(trail, found[0])) is None:
            continue
        value, mean = (pair[pair[0] == inverse] for pair in terms)
        factor, centre = trail.multiple(value, x), trail.core(mean)
        if factor is None or trail.read_by("mean", centre.source) != (x,) or centre.offset.any():
            continue
        if is_close(factor * main.factor, -sign * centre.factor * shift.factor):
            gamma, beta = factor * main.factor * found[2], main.offset + sign * shift.offset
            return trail.put("layer-norm", step.name, x, gamma, beta, eps=found[1])
    return False


def _inverse_root(trail: Trail, value: int) -> tuple[int, float, Array] | None:
    """The x, eps and gamma of `gamma / sqrt(mean(x * x) + eps)`."""
    outer = trail.core(value)
    repeated = trail.read_by("select", outer.source) if outer.factor.size > 1 else ()  # once for each unit
    root = trail.read_by("reciprocal", *(repeated or [outer.source]))
    if not root or outer.offset.any() or not (total := trail.read_by("sqrt", *root)):
        return None
    line = trail.core(*total)
    variance = line.source
    for _ in range(2):  # a floor at zero, which a converter may also fuse into the step before
        (variance,) = trail.read_by("relu", variance) or (variance,)
    # Newer releases take off the square of a centred value's mean, which is zero but for rounding.
    if pair := trail.read_by("subtract", variance):
        rest = trail.read_by("square", pair[1])
        if rest and (rest := trail.read_by("mean", *rest)) and _centred(trail, *rest) is not None:
            variance = pair[0]
    squares = trail.read_by("mean", variance)
    if not squares or not (x := trail.read_by("square", *squares)):
        return None
    is_plain = line.offset.size == 1 and line.offset[0] >= 0 and is_close(line.factor, 1)
    return (x[0], float(line.offset[0]), outer.factor) if is_plain else None


def _centred(trail: Trail, value: int) -> int | None:
    """The x of `x - mean(x)`."""
    pair = trail.read_by("subtract", value)
    return pair[0] if pair and trail.read_by("mean", pair[1]) == pair[:1] else None

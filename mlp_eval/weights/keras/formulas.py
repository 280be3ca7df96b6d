"""What Keras computes in one layer, and the graph in several steps."""

import math
from typing import Any, NamedTuple

from mlp_eval.weights.arithmetic import Value, add_celu, combine, is_above
from mlp_eval.weights.builder import Builder


class Formulas(NamedTuple):
    """Each method adds its steps under one name."""

    builder: Builder
    name: str

    def apply(self, operation: str, x: Value, **parameters: Any) -> Value:
        self.builder.current = x.number
        self.builder.add(operation, self.name, **parameters)
        return Value(self.builder.current)

    def pair(self, kind: str, left: Value, right: Value) -> Value:
        return combine(self.builder, kind, self.name, left, right)

    def times(self, x: Value, factor: float, plus: float = 0) -> Value:
        self.builder.current = x.number
        self.builder.add_line(self.name, factor, plus)
        return Value(self.builder.current)

    def clip(self, x: Value, low: Any, high: Any) -> Value:
        self.builder.current = x.number
        self.builder.add_clip(self.name, low, high)
        return Value(self.builder.current)

    def relu(self, x: Value, slope: float, most: float, threshold: float) -> Value:
        if slope and most == math.inf and not threshold:
            return self.apply("leaky-relu", x, alpha=slope)
        upper = self.clip(self._where_above(x, x, threshold) if threshold else x, 0, most)
        if not slope:
            return upper
        lower = self.apply("relu", self.times(x, -1, plus=threshold))
        return self.pair("add", upper, self.times(lower, -slope))

    def _where_above(self, x: Value, measure: Value, threshold: float) -> Value:
        """`x` where the measure is above the threshold, and elsewhere 0."""
        return self.pair("multiply", x, is_above(self.builder, self.name, measure, threshold))

    def hard_shrink(self, x: Value, threshold: float) -> Value:
        return self._where_above(x, self.apply("abs", x), threshold)

    def celu(self, x: Value, alpha: float) -> Value:
        self.builder.current = x.number
        add_celu(self.builder, self.name, alpha)
        return Value(self.builder.current)

    def squareplus(self, x: Value, b: float) -> Value:
        root = self.apply("sqrt", self.times(self.apply("square", x), 1, plus=b))
        return self.times(self.pair("add", x, root), 0.5)

    def over_deviation(self, x: Value, eps: float) -> Value:
        """Despite its name, `rms_scaling` divides by the deviation about the mean, which it leaves in."""
        centred = self.pair("subtract", x, self.apply("mean", x))
        variance = self.apply("mean", self.apply("square", centred))
        return self.pair("divide", x, self.apply("sqrt", self.times(variance, 1, plus=eps)))

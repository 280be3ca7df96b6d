"""The ways in which a statement may end. One whose condition is not known may end in several."""

import ast
from collections.abc import Callable, Sequence

from mlp_eval.weights.code.scopes import Scope

Endings = frozenset[str]  # of next, break, continue and return. An error is none of them.
Execute = Callable[[Scope, Sequence[ast.stmt]], Endings]

NEXT, BREAK, CONTINUE, RETURN = (frozenset([each]) for each in ("next", "break", "continue", "return"))
RAISE: Endings = frozenset()

"""Offers the code that lies near a PyTorch file, if it fits."""

from contextlib import suppress

from mlp_eval.errors import MissingFacts, MlpEvalError, Question
from mlp_eval.files.faults import reading
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.code import checkpoints
from mlp_eval.weights.code_neighbours import code_question

MOST_TRIED = 12
OTHERWISE = "a .py or .ipynb file. Or, for a plain chain, leave it out and state --activation"


def offer(root: object, path: str, choices: Choices, files: list[str]) -> Question | None:
    """One file if all that fit agree. Otherwise all of them, so that the next run asks which is meant."""

    def outcome(named: list[str]) -> list[str] | None:
        """Where the code fits, the further files that it needs."""
        with suppress(MlpEvalError), reading(path):
            try:
                checkpoints.read(root, path, choices._replace(code=named))
            except MissingFacts as missing:
                return list(missing.questions[0].files) or named
            return []
        return None

    fitting = {each: more for each in files[:MOST_TRIED] if (more := outcome([each])) is not None}
    if not fitting:
        return None
    offered = list(dict.fromkeys(each for file, more in fitting.items() for each in (file, *more)))
    if not any(fitting.values()) and (len(offered) == 1 or outcome(offered) == []):
        offered = offered[:1]
    return code_question(
        offered, f"{'lies' if len(offered) == 1 else 'lie'} near the model, and may fit it", OTHERWISE
    )

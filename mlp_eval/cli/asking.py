"""Missing facts: asked for on a terminal, and elsewhere explained, with the command to run."""

import re
import shlex

import click

from mlp_eval.errors import MissingFacts

PLACEHOLDERS = {"activation": "NAME", "scale": "SCALING", "fit-on": "TRAINING_DATA", "label-column": "COLUMN"}


def _flags(answers: dict[str, str]) -> list[str]:
    flags = [word for option, value in answers.items() for word in (f"--{option}", value)]
    needs_data = answers.get("scale") in ("standard", "minmax")
    return [*flags, "--fit-on", PLACEHOLDERS["fit-on"]] if needs_data else flags


def ranking(missing: MissingFacts) -> str:
    if not missing.candidates:
        return ""
    lines = [f"\nLikely settings, ranked on {missing.candidates[0].samples} rows:", "  log-loss   right"]
    for answers, log_loss, correct, samples in missing.candidates:
        lines.append(f"  {log_loss:8.4g}  {correct / samples:6.1%}  {' '.join(_flags(answers))}")
    return "\n".join(
        [
            *lines,
            "These are only the common settings, and the first can be wrong: check the\ntraining code.\n",
        ]
    )


def advice(missing: MissingFacts, arguments: list[str]) -> str:
    answers = {each.option: PLACEHOLDERS.get(each.option, each.option.upper()) for each in missing.questions}
    answers |= missing.candidates[0].answers if missing.candidates else {}
    # A mirror's address may hold a password.
    arguments = [re.sub(r"(?<=://).*@|\?.*", "", each) if "://" in each else each for each in arguments]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    command = shlex.join(["mlp-eval", *arguments[:end], *_flags(answers), *arguments[end:]])
    lead = (
        "If it was trained with the first, run:" if missing.candidates else "Fill in the capitals, and run:"
    )
    text = f"{ranking(missing)}\n{lead}\n  {command}"
    if arguments[:1] == ["compare"]:
        text += (
            "\n\nOptions apply to both models. If the two need different ones, store each one's first:\n"
            "  mlp-eval convert-weights MODEL --activation NAME --scale SCALING -o MODEL.json"
        )
    return text


def ask(missing: MissingFacts) -> dict[str, str]:
    """There is no default: pressing Enter must not stand for a guess."""
    click.echo(f"{missing}\n{ranking(missing)}", err=True)
    return {
        each.option.replace("-", "_"): click.prompt(f"--{each.option}", err=True).strip()
        for each in missing.questions
    }

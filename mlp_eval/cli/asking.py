"""Missing facts: asked for on a terminal, and elsewhere explained, with the command to run."""

import os
import re
import shlex

import click

from mlp_eval.errors import MissingFacts, Question
from mlp_eval.weights.choices import TOLD_BY_CODE

PLACEHOLDERS = {
    "activation": "NAME",
    "scale": "SCALING",
    "fit-on": "TRAINING_DATA",
    "label-column": "COLUMN",
    "class-names": "NAMES",
    "feature-names": "NAMES",
    "output-activation": "sigmoid",
    "structure": "chain",
    "code": "FILE:NAME",
    "image-shape": "H,W",
    "preprocess-target": "SCALER",
}
MNIST_CHANCE = 0.2  # twice what guessing among ten digits gets


def _flags(answers: dict[str, str], is_split: bool = False) -> list[str]:
    flags = [word for option, value in answers.items() for word in (f"--{option}", value)]
    needs_data = answers.get("scale") in ("standard", "minmax") and not is_split
    return [*flags, "--fit-on", PLACEHOLDERS["fit-on"]] if needs_data else flags


def ranking(missing: MissingFacts, is_split: bool = False) -> str:
    if not missing.candidates:
        return ""
    first = missing.candidates[0]
    lines = [f"\nLikely settings, ranked on {first.samples} rows:", "  {:>8}  {:>6}".format(*first.figures)]
    for answers, figures, _ in missing.candidates:
        (_, loss), (name, merit) = figures.items()
        shown = f"{merit:6.1%}" if name == "right" else f"{merit:6.3g}"
        lines.append(f"  {loss:8.4g}  {shown}  {' '.join(_flags(answers, is_split))}")
    lines.append(
        "These are only the common settings, and the first can be wrong: check the\ntraining code.\n"
    )
    return "\n".join(lines)


def advice(missing: MissingFacts, arguments: list[str]) -> str:
    typed = [each for each in missing.questions if not (each.files or each.words)]
    answers = {each.option: PLACEHOLDERS.get(each.option, each.option.upper()) for each in typed}
    answers |= missing.candidates[0].answers if missing.candidates else {}
    files = [word for each in missing.questions for path in each.files for word in (f"--{each.option}", path)]
    words = [word for each in missing.questions for word in each.words]
    replaced_by_code = TOLD_BY_CODE if any(each.option == "code" for each in missing.questions) else ()
    is_split = any(each.partition("=")[0] == "--test-size" for each in arguments)
    # A mirror's address may hold a password.
    arguments = [re.sub(r"(?<=://).*@|\?.*", "", each) if "://" in each else each for each in arguments]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    command = quoted(
        [
            "mlp-eval",
            *_without({*answers, *replaced_by_code} - {"code"}, arguments[:end]),
            *_flags(answers, is_split),
            *files,
            *words,
            *arguments[end:],
        ]
    )
    has_capitals = any(map(str.isupper, answers.values())) or any("=VALUE" in word for word in words)
    lead = "Fill in the capitals, and run:" if has_capitals else "If so, run:"
    if missing.candidates:
        lead = "If it was trained with the first, run:"
    text = f"{ranking(missing, is_split)}\n{lead}\n  {command}"
    names_data = any(each.partition("=")[0] in ("--data", "--example") for each in arguments)
    shares = [each.figures["right"] for each in missing.candidates if "right" in each.figures]
    if not names_data and shares and max(shares) < MNIST_CHANCE:
        text += (
            "\n\nEvery setting does about as well as chance. Without --data, the data were MNIST's test set."
        )
    if arguments[:1] == ["compare"]:
        text += (
            "\n\nOptions apply to both models. If the two need different ones, store each one's first:\n"
            "  mlp-eval convert-weights MODEL --activation NAME --scale SCALING -o MODEL.json"
        )
    return text


def _without(options: set[str], arguments: list[str]) -> list[str]:
    """An option that is asked for again is taken out, with its value."""
    replaced = {f"--{option}" for option in options}
    earlier = ["", *arguments]
    return [
        word
        for word, before in zip(arguments, earlier, strict=False)
        if word.partition("=")[0] not in replaced and before not in replaced
    ]


def quoted(words: list[str], is_windows: bool = os.name == "nt") -> str:
    """A command line for the user's shell. cmd.exe knows only double quotes."""
    if not is_windows:
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w./\\:,=@+-]+", word) else _in_double_quotes(word) for word in words
    )


def _in_double_quotes(word: str) -> str:
    # Backslashes before a quote would escape it, and cmd.exe expands %NAME% even between quotes.
    text = re.sub(r'(\\+)(?=["%]|$)', r"\1\1", word).replace('"', '""').replace("%", '"^%"')
    return f'"{text}"'


def ask(missing: MissingFacts) -> dict[str, object]:
    """The options that answer the questions. There is no default: Enter must not stand for a guess."""
    click.echo(f"{missing}\n{ranking(missing)}", err=True)
    return dict(map(_answer, missing.questions))


def _answer(question: Question) -> tuple[str, object]:
    option, files = question.option, question.files
    if files and click.confirm(f"--{option} {', '.join(files)}", default=None, err=True):
        return option.replace("-", "_"), files[0] if option == "preprocess-target" else files
    option = "scale" if option == "preprocess" else option
    is_code_declined = option == "code" and bool(files)
    text = click.prompt("--code or --activation" if is_code_declined else f"--{option}", err=True).strip()
    if is_code_declined and not re.search(r"(?i)\.(py|ipynb)", text):
        return "activation", text
    if option == "code":
        return option, text.strip('"')
    if option == "output-activation" and text.lstrip("-") == "regression":
        return "regression", True
    return option.replace("-", "_"), text

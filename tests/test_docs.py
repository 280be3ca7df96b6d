"""The docs are held to the product."""

import re
import shlex
from pathlib import Path

import click
from helpers import PROJECT

import mlp_eval
from mlp_eval.cli.main import COMMANDS
from mlp_eval.cli.main import cli as group
from mlp_eval.files import limits

LETTERS = dict(zip(COMMANDS, "dwepc", strict=True))


def page(name):
    return (PROJECT / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page(name))


def option_rows():
    users = {}
    for name, letter in LETTERS.items():
        for option in group.get_command(None, name).params:
            if isinstance(option, click.Option):
                values = option.metavar or "|".join(getattr(option.type, "choices", ()))
                usage = f"{', '.join(option.opts + option.secondary_opts)} {values}".strip().replace(
                    "|", "\\|"
                )
                users.setdefault((usage, option.help), []).append(letter)
    return [f"| `{usage}` | {' '.join(letters)} | {text} |" for (usage, text), letters in users.items()]


def test_the_options_reference_is_the_help():
    assert sorted(re.findall(r"(?m)^\| `--.*", page("docs/commands.md"))) == sorted(option_rows())


def test_the_readmes_commands_run_and_print_what_it_shows(cli, shared):
    lines = [
        line
        for block in blocks("README.md", "sh")
        for line in block.splitlines()
        if line.startswith("mlp-eval")
    ]
    outcomes = [cli(shlex.split(line, comments=True)[1:]) for line in lines]
    assert [outcome.code for outcome in outcomes] == [0] * 4
    (shown,) = blocks("README.md", "text")
    assert outcomes[2].out.splitlines()[:-1] == shown.splitlines()[:-1]  # the last line is the speed
    assert Path("example.html").exists()


def test_every_command_in_the_docs_parses():
    text = "".join(
        path.read_text(encoding="utf-8") for path in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]
    )
    lines = re.findall(r"(?m)^(?:\$ )?mlp-eval ([a-z-]+ [^\[\n]*)$", text)
    assert len(lines) > 10
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        group.get_command(None, name).make_context(name, arguments)


def test_the_python_example_runs(shared, capsys):
    exec(blocks("docs/python.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("0.9352")


def test_the_pipeline_page_repeats_its_scripts_score(cli, capsys):
    exec(blocks("docs/pipeline.md", "python")[0], {})
    score = float(capsys.readouterr().out)
    commands = re.findall(r"(?m)^\$ mlp-eval (.*)", page("docs/pipeline.md"))
    report, *others = (cli(command) for command in commands)
    assert f"Accuracy  {score:.2%} = " in report.out
    assert report.out.partition("Accuracy")[0] in page("docs/pipeline.md")
    assert [outcome.code for outcome in others] == [0, 0]


def test_the_weights_examples_load():
    chain, steps = blocks("docs/weights.md", "json")
    for example in chain, steps:
        Path("net.json").write_text(example)
        assert mlp_eval.load_model("net.json").sizes == [2, 2, 1]


def test_every_key_of_a_result_is_defined(cli):
    result = cli("evaluate --example --format json --curves --top-k 3").json
    assert {*result, *result["classes"][0]} <= set(re.findall(r"`(\w+)`", page("docs/metrics.md")))


def test_the_stated_limits_are_the_real_ones():
    names = (
        "PARAMETERS",
        "LAYERS",
        "CLASSES",
        "FEATURES",
        "TENSORS",
        "NESTING",
        "LINE_CHARACTERS",
        "IMAGE_PIXELS",
        "TRANSFORMERS",
        "COLUMNS_IN_ALL_STEPS",
        "COLUMNS_OF_ONNX_VALUES",
        "TENSORFLOW_CELLS",
        "MATLAB_ENTRIES",
        "CODE_CHARACTERS",
        "CODE_FILES",
        "CODE_STEPS",
        "CODE_DEPTH",
        "DEGREE",
        "STORED_ROWS",
        "SHEET_CELLS",
        "CURVE_SCORES",
    )
    assert re.findall(r"\| ([\d,]+) \|", page("docs/limits.md")) == [
        f"{getattr(limits, name):,}" for name in names
    ]


def test_links_lead_somewhere():
    for path in PROJECT / "README.md", *PROJECT.glob("docs/*.md"):
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
            linked = path.parent / target if target else path
            assert linked.exists(), f"{path.name} links to {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

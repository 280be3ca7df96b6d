"""Writes random PyTorch programs, their saved models and PyTorch's own outputs, for test_code_oracle.py.

    python tests/make_code_fixtures.py                              # the small set in tests/fixtures/code
    python tests/make_code_fixtures.py --count 400 --seed 1 FOLDER  # a sweep
    MLP_EVAL_CODE_SWEEP=FOLDER pytest tests/test_code_oracle.py

It needs Python 3.11, torch and lightning. The only code that it runs is what it has just written.
"""

import argparse
import io
import json
import logging
import random
import tarfile
import warnings
from pathlib import Path

import torch
from code_fixtures.programs import draw_program
from code_fixtures.running import built_model, outputs_of, saved_forms, telling_rows, without_source_paths

COMMITTED = Path(__file__).resolve().parent / "fixtures" / "code"
TORCHSCRIPT = ("scripted.pt", "traced.pt")
# The weights tell these settings, but for the dropout, which does not matter.
TOLD_BY_WEIGHTS = {"input_size", "hidden_size", "num_classes", "layer_sizes", "num_blocks", "dropout"}
CANDIDATES = 20  # for each model of the small set


def make_case(program):
    """What the test needs to know, and the files of weights. None if the model would prove little."""
    network = program.network
    with built_model(program) as model:
        rows = telling_rows(model, network)
        if rows is None:
            return None
        outputs = outputs_of(model, rows)
        files = saved_forms(model, network, rows)
    is_open = bool(network.plan.config_file.keys() - TOLD_BY_WEIGHTS)
    self_contained = ["module.pt", *TORCHSCRIPT] + ["lightning.ckpt"] * (network.plan.form == "lightning")
    case = {
        "styles": sorted(network.plan.styles),
        "sources": program.sources,
        "code": program.code,
        "weights": list(files),
        "may_be_refused": [form for form in files if is_open and form not in self_contained],
        "rows": rows.flatten(1).tolist(),
        "outputs_are": "refused" if network.is_unfollowable else network.outputs,
        "outputs": outputs.double().round(decimals=7).tolist(),
    }
    return (case, files) if files else None


def draw_cases(count, seed, candidates):
    """Of each so many candidates, the one with the most styles that are still unseen is taken."""
    generator, seen, made = random.Random(seed), set(), 0
    torch.manual_seed(seed)
    while made < count:
        programs = [draw_program(generator) for _ in range(candidates)]
        program = max(programs, key=lambda each: len(each.network.plan.styles - seen))
        if result := make_case(program):
            seen |= program.network.plan.styles
            yield f"{made:03}", *result
            made += 1


def write(folder, count, seed):
    is_committed, cases = folder == COMMITTED, {}
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / "weights.tar.xz", "w:xz") as archive:
        for name, case, files in draw_cases(count, seed, CANDIDATES if is_committed else 1):
            cases[name] = case
            for form, content in files.items():
                if is_committed and form in TORCHSCRIPT:
                    content = without_source_paths(content)
                member = tarfile.TarInfo(f"{name}/{form}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    lines = (f"{json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items())
    (folder / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=COMMITTED)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    write(options.folder.resolve(), options.count, options.seed)

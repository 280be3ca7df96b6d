"""Mutates good files, and checks that each gives a result or a clear error.

python tests/fuzz.py COUNT [SEED [TARGET...]]
"""

import faulthandler
import json
import os
import random
import shutil
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import fuzz_seeds
import numpy as np
from fuzz_mutations import mutate_file

import mlp_eval
from mlp_eval.cli.evaluate import sections_of
from mlp_eval.report import text


def use_weights(options):
    model = mlp_eval.load_model(**{"path": "input"} | options)
    mlp_eval.save_model(model, os.devnull)
    categories = model.preprocessing.categories if model.preprocessing else {}
    features = np.ones((2, model.input_width), object if categories else float)
    for at, each in categories.items():
        features[:, at] = (*each.names, "")[0]
    outputs = model.output_width if model.task == "regression" else model.class_count
    return mlp_eval.evaluate(model, (features, np.eye(2, outputs)))


def use_code(options):
    """Only a notebook can be damaged here. The weights are intact, whatever the source says."""
    try:
        return use_weights(options)
    except mlp_eval.FileError as error:
        assert "damaged" not in str(error) or getattr(error, "source", "").endswith(".ipynb"), error
        raise


def use_data(options):
    model, data = mlp_eval.load_model("pets.json"), mlp_eval.load_data(**options)
    return mlp_eval.predict(model, data) if "prepare" in options else mlp_eval.evaluate(model, data)


def use_raw_table(options):
    model = mlp_eval.load_model("raw.json", preprocess=options["parts"], fill="median")
    return mlp_eval.evaluate(model, mlp_eval.load_data(options["source"], label_column="left"))


# For each target: its share of the inputs, what makes its seeds, and what reads them.
TARGETS = {
    "weights": (12, fuzz_seeds.weights_seeds, use_weights),
    "data": (8, fuzz_seeds.data_seeds, use_data),
    "pipelines": (6, fuzz_seeds.pipeline_seeds, use_weights),
    "raw-tables": (4, fuzz_seeds.raw_table_seeds, use_raw_table),
    "graphs": (4, fuzz_seeds.graph_seeds, use_weights),
    "tfjs": (1, fuzz_seeds.tfjs_seeds, use_weights),
    "code": (4, fuzz_seeds.code_seeds, use_code),
    "modules": (2, fuzz_seeds.module_seeds, use_weights),
    "learners": (2, fuzz_seeds.learner_seeds, use_weights),
    "matlab-weights": (1, fuzz_seeds.matlab_weights_seeds, use_weights),
    "matlab-data": (1, fuzz_seeds.matlab_data_seeds, use_data),
}


def attempt(use, options):
    """The outcome, and a report of each fault."""
    outcome, reports = "result", []
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DeprecationWarning)  # which users never see
        try:
            if isinstance(result := use(options), mlp_eval.Result):
                json.dumps(result.to_dict(), allow_nan=False)
                text.render(sections_of(result))
        except mlp_eval.MlpEvalError:
            outcome = "clear error"
        except Exception:
            outcome, reports = "failure", [traceback.format_exc()]
    return outcome, reports + [f"{each.filename}:{each.lineno}: {each.message}" for each in raised]


def fuzz(count, seed, targets=TARGETS):
    """Works in the current folder. Returns the tally of outcomes, and the inputs that showed a fault."""
    choice, outcomes, failures = random.Random(seed), Counter(), []
    shares, makers, uses = zip(*(TARGETS[name] for name in targets), strict=True)
    seeded = [(use, make()) for use, make in zip(uses, makers, strict=True)]
    for _ in range(count):
        use, seeds = choice.choices(seeded, shares)[0]
        intact, options, path, *_ = (*choice.choice(seeds), "input")
        Path(path).write_bytes(content := mutate_file(path, intact, choice))
        faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)
        outcome, reports = attempt(use, options)
        outcomes[outcome] += 1
        failures += [(content, f"As {path}, with {options}:\n{report}") for report in reports]
        Path(path).write_bytes(intact)  # other seeds may read it
    faulthandler.cancel_dump_traceback_later()
    return outcomes, failures


if __name__ == "__main__":
    os.chdir(folder := tempfile.mkdtemp(prefix="mlp-eval-fuzz-"))
    seed = int(sys.argv[2]) if sys.argv[2:] else 0
    outcomes, failures = fuzz(int(sys.argv[1]), seed, sys.argv[3:] or TARGETS)
    for number, (content, report) in enumerate(failures):
        Path(f"failure-{number}").write_bytes(content)
        print(f"{folder}/failure-{number}\n{report}")
    print(dict(outcomes), len(failures), "failures")
    if failures:
        sys.exit(1)
    shutil.rmtree(folder)

"""Gives a file its imports, under the aliases that people use, and turns scripts into notebooks."""

import json
import re

IMPORTS = {
    r"argparse\.": "import argparse",
    r"json\.load": "import json",
    r"math\.": "import math",
    r"OrderedDict": "from collections import OrderedDict",
    r"dataclass": "from dataclasses import dataclass, field",
    r"SimpleNamespace": "from types import SimpleNamespace",
    r"np\.": "import numpy as np",
    r"L\.": "import lightning as L",
    r"pl\.": "import pytorch_lightning as pl",
    r"prune\.": "from torch.nn.utils import prune",
    r"DataLoader": "from torch.utils.data import DataLoader, TensorDataset",
}
# For each module: its name in the file, and the statement that gives it that name.
ALIASES = {
    "torch": {("torch", "import torch"): 10, ("th", "import torch as th"): 1, ("T", "import torch as T"): 1},
    "nn": {
        ("nn", "import torch.nn as nn"): 6,
        ("nn", "from torch import nn"): 4,
        ("torch.nn", "import torch"): 2,
        ("tnn", "from torch import nn as tnn"): 1,
    },
    "F": {
        ("F", "import torch.nn.functional as F"): 6,
        ("F", "from torch.nn import functional as F"): 2,
        ("torch.nn.functional", "import torch"): 1,
        ("functional", "from torch.nn import functional"): 1,
    },
}
MAGICS = ["%matplotlib inline", "!pip install torch", "%load_ext autoreload\n%autoreload 2", "torch.save?"]
BROKEN_CELLS = ["for epoch in range(10)\n    print(epoch", "%%bash\nls -l | head", "pip install torchinfo"]


def with_imports(plan, chunks, own_imports=()):
    """The chunks of a file, behind one more that imports what they use."""
    whole = "\n".join(chunks)
    imports = [line for pattern, line in IMPORTS.items() if re.search(rf"\b{pattern}", whole)]
    aliases = {module: plan.pick(options) for module, options in ALIASES.items()}
    imports += dict.fromkeys(line for _, line in aliases.values())
    if plan.chance(0.1) and (classes := sorted(set(re.findall(r"\bnn\.([A-Z]\w+)", whole)))):
        imports.append(f"from torch.nn import {plan.pick([', '.join(classes)] * 3 + ['*'])}")
        chunks = [re.sub(r"\bnn\.(?=[A-Z])", "", chunk) for chunk in chunks]
    modules = re.compile(r"(?<![\w.])(torch|nn|F)\b")
    chunks = [modules.sub(lambda found: aliases[found[1]][0], chunk) for chunk in chunks]
    return ["\n".join([*imports, *own_imports]), *chunks]


def script(chunks):
    return "\n\n\n".join(chunks) + "\n"


def notebook(plan, chunks):
    """The chunks as cells, among others that do nothing to the model."""
    cells = [_cell("markdown", "# A classifier\n\n```python\nmodel = nn.Linear(1, 1)\n```")]
    for chunk in chunks:
        magic = plan.pick({"": 8, "%%time\n": 1, "!nvidia-smi\n": 1})
        cells.append(_cell("code", magic + chunk))
        if plan.chance(0.3):
            cells.append(_cell("code", plan.pick(MAGICS + BROKEN_CELLS)))
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def _cell(kind, source):
    results = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return {"cell_type": kind, "metadata": {}, "source": source.splitlines(keepends=True), **results}

"""Writes tests/fixtures/pytorch with PyTorch, and records its own outputs as the oracle.

Run from the project's folder: python tests/make_pytorch_fixtures.py
The layout of a .pt2 file changed in 2.8 and in 2.9. Under a release before 2.9, it writes only that one file.
"""

import io
import json
import zipfile
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, prune

FOLDER = Path(__file__).parent / "fixtures" / "pytorch"
RELEASE = tuple(map(int, torch.__version__.split(".")[:2]))
ROWS = torch.tensor([[-2.5, 0.25, 1.5, -0.5], [4.0, -1.0, 0.0, 7.0], [0.5, 0.75, -3.5, 2.0]])
# In a call, these names stand for tensors. X and Y are the data, and Y is the sine of X.
CONSTANTS = {
    "V": [0.5, -1.5, 2.0, 0.25],
    "P": [0.5, 1.5, 2.0, 0.25],
    "W": [[1.0, 2.0, -1.0, 0.5], [0.0, -0.5, 1.5, 2.0]],
}
NAMES = "relu relu6 selu silu mish softsign hardsigmoid hardswish logsigmoid tanhshrink gelu rrelu glu"
CALLS = [
    *([name, ["X"], {}] for name in NAMES.split()),
    *([f"native.{name}", ["X"], {}] for name in ("erf", "erfc", "exp", "neg", "abs", "cos")),
    ["leaky_relu", ["X", 0.3], {}],
    ["elu", ["X", 0.5, True], {}],
    ["native.elu", ["X", 0.5, 2.0, 3.0], {}],
    ["celu", ["X"], {"alpha": 0.4}],
    ["gelu", ["X"], {"approximate": "tanh"}],
    ["softplus", ["X", 3], {}],
    ["softshrink", ["X", 0.6], {}],
    ["hardtanh", ["X", -0.3, 2], {}],
    ["threshold", ["X", 0.2, 0.2], {}],
    ["prelu", ["X", "V"], {}],
    ["native.clamp", ["X", 1.0, -1.0], {}],
    ["native.clamp_min", ["X", "V"], {}],
    ["native.add", ["X", "Y"], {"alpha": 2}],
    ["native.sub", ["V", "X"], {"alpha": 0.5}],
    ["native.rsub", ["X", 1], {}],
    ["native.div", ["X", "V"], {}],
    ["native.pow", ["X", 3], {}],
    ["native.max", ["X", "Y"], {}],
    ["linear", ["X", "W"], {}],
    ["native.matmul", ["X", "V"], {}],
    ["softmax", ["X"], {"dim": -1}],
    ["log_softmax", ["X", 1], {}],
    ["softmin", ["X", 1], {}],
    ["batch_norm", ["X", "V", "P", "P", "V"], {"eps": 0.3}],
    ["native.batch_norm", ["X", "V", None, "V", "P", False, 0.1, 0.2, False], {}],
    ["layer_norm", ["X", [4], "V", "P", 0.1], {}],
    ["rms_norm", ["X", [4], "V"], {}],
    ["normalize", ["X"], {}],
    ["normalize", ["X", 3], {"eps": 5.0}],
    ["native.mean", ["X", 1], {}],
    ["native.sum", ["X", [-1], True], {}],
    ["native.var", ["X", 1], {"correction": 0}],
    ["native.std", ["X", [1]], {}],
    ["native.cat", [["Y", "X"], 1], {}],
    ["native.stack", [["Y", "X"], 1], {}],
    ["native.narrow", ["X", 1, -3, 3], {}],
    ["native.select", ["X", 1, -1], {}],
    ["native.sigmoid", ["V"], {}],
    ["softplus", ["W", 2], {}],
    ["normalize", ["W"], {}],
    ["softmax", ["V", 0], {}],
    ["native.std", ["W"], {}],
    ["native.mul", ["W", "V"], {}],
]
ORACLE = {"rows": ROWS.tolist(), "constants": CONSTANTS, "calls": [], "loads": {}, "refused": {}}


def record_calls():
    def given(argument):
        if isinstance(argument, list):
            return list(map(given, argument))
        tensors = {"X": ROWS.clone(), "Y": ROWS.sin(), **{k: torch.tensor(v) for k, v in CONSTANTS.items()}}
        return tensors.get(argument, argument)

    for name, arguments, keywords in CALLS:
        prefix, _, bare = name.rpartition(".")
        result = getattr(torch.ops.aten if prefix else functional, bare)(*given(arguments), **keywords)
        ORACLE["calls"].append([name, arguments, keywords, result.double().round(decimals=7).tolist()])


class Net(nn.Module):
    """A skip connection, a gate, a concatenation, and tensors of each kind that a module may hold."""

    def __init__(self, ending=lambda net, hidden, logits: logits):
        super().__init__()
        self.first, self.norm, self.slope = nn.Linear(4, 6), nn.BatchNorm1d(6), nn.PReLU(6)
        self.block = nn.Sequential(nn.LayerNorm(6), nn.Linear(6, 6), nn.Softplus(2), nn.Dropout())
        self.last, self.other = nn.Linear(7, 3), nn.Linear(7, 2)
        self.register_buffer("shift", torch.full((4,), 0.5), persistent=False)
        self.temperature = torch.tensor(1.5)
        self.ending = ending

    def forward(self, x):
        x = x.view(x.size(0), -1) - self.shift
        hidden = self.slope(self.norm(self.first(x)))
        hidden += self.block(hidden)
        values, gates = hidden.chunk(2, dim=1)
        hidden = torch.cat([values * gates.sigmoid(), x], dim=1)
        return self.ending(self, hidden, self.last(hidden) / self.temperature)


def trained(net):
    """As if it were: no tensor keeps its first values, and a hook's saved result is out of date."""
    torch.manual_seed(0)
    for name, tensor in net.state_dict().items():
        if tensor.is_floating_point() and not name.endswith(("_mask", "_u")):
            tensor += torch.rand_like(tensor) * 0.3
    return net.eval()


def record(name, logits, **options):
    probabilities = logits.double().softmax(1).round(decimals=7).tolist()
    ORACLE["loads"][name] = {"options": options, "probabilities": probabilities}


def export(name, net, example=ROWS, is_decomposed=False, is_dynamic=False):
    shapes = ({0: torch.export.Dim("batch", max=1000)},) if is_dynamic else None
    program = torch.export.export(net, (example,), dynamic_shapes=shapes)
    torch.export.save(program.run_decompositions() if is_decomposed else program, saved := io.BytesIO())
    with (
        zipfile.ZipFile(saved) as source,
        zipfile.ZipFile(FOLDER / name, "w") as target,
    ):
        for member in source.namelist():
            content = source.read(member)
            if member.endswith(("model.json", "program.json")):  # its stack traces name this machine's paths
                content = json.dumps(json.loads(content, object_hook=without_traces))
            target.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)


def without_traces(entries):
    return entries | {"metadata": {}} if "metadata" in entries else entries


def exported_programs():
    net = trained(Net())
    for name, how in {
        "images.pt2": {"example": ROWS.view(3, 2, 2), "is_dynamic": True},
        "decomposed.pt2": {"is_decomposed": True},
        "one_row.pt2": {"example": ROWS[:1], "is_decomposed": True},
    }.items():
        export(name, net, **how)
        record(name, net(ROWS))
    net = trained(nn.Sequential(nn.Linear(4, 5), nn.Mish(), nn.Linear(5, 3), nn.LogSoftmax(0)))
    export("no_batch.pt2", net, ROWS[0])
    record("no_batch.pt2", torch.stack([net(row) for row in ROWS]))
    net = trained(Net(lambda net, hidden, logits: (hidden, logits, logits.softmax(1), logits.argmax(1))))
    export("forms.pt2", net)
    record("forms.pt2", net(ROWS)[1])
    net = trained(Net(lambda net, hidden, logits: {"kind": logits, "size": net.other(hidden)}))
    export("two_heads.pt2", net)
    record("two_heads.pt2", net(ROWS)["size"], part="size")
    for name, layer, cause in (
        ("training_dropout.pt2", nn.Dropout(), "eval()"),
        ("training_norm.pt2", nn.BatchNorm1d(4), "eval()"),
        ("mixing.pt2", nn.Softmax(0), "mixes the rows"),
    ):
        export(name, nn.Sequential(nn.Linear(4, 4), layer, nn.Linear(4, 3)), is_decomposed=True)
        ORACLE["refused"][name] = cause


def reparametrized():
    def pruned(layer):
        return prune.random_unstructured(prune.l1_unstructured(layer, "weight", 0.3), "weight", 0.2)

    def chain(*changes):
        layers = [change(nn.Linear(4, 4)) for change in changes]
        steps = [step for layer in layers for step in (layer, nn.Tanh())]
        return trained(nn.Sequential(*steps, nn.Linear(4, 3)))

    hooked = chain(pruned, nn.utils.weight_norm, nn.utils.spectral_norm)
    by_column = chain(
        lambda layer: parametrizations.weight_norm(layer, dim=1), parametrizations.spectral_norm
    )
    torch.save(hooked, FOLDER / "hooked.pt")
    record("hooked.pt", hooked(ROWS))
    for name, net in ("hooked.pth", hooked), ("parametrized.pth", by_column):
        torch.save(net.state_dict(), FOLDER / name)
        record(name, net(ROWS), activation="tanh")


def sequential():
    first = nn.Flatten(-3), nn.Linear(4, 6), nn.LayerNorm(6), nn.PReLU(6), nn.Linear(6, 6), nn.ReLU6(True)
    second = nn.RMSNorm(6), nn.Hardswish(), nn.GLU(), nn.CELU(0.5), nn.Linear(3, 3), nn.LogSoftmax(1)
    net = trained(nn.Sequential(*first, *second))
    torch.save(net, FOLDER / "sequential.pt")
    record("sequential.pt", net(ROWS.view(3, 1, 2, 2)))


def main():
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    oracle = FOLDER / "oracle.json"
    earlier = json.loads(oracle.read_text()) if oracle.exists() else ORACLE
    if RELEASE < (2, 9):
        name, net = "release_{}_{}.pt2".format(*RELEASE), trained(Net())
        ORACLE.update(earlier)
        export(name, net, is_dynamic=True)
        record(name, net(ROWS))
    else:
        ORACLE["loads"] = {name: case for name, case in earlier["loads"].items() if "release" in name}
        for part in record_calls, exported_programs, reparametrized, sequential:
            part()
    oracle.write_text(json.dumps(ORACLE) + "\n")


if __name__ == "__main__":
    main()

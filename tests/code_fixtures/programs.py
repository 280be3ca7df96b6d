"""The files around a network: data, the call that builds it, training, and classes that only distract."""

from typing import NamedTuple

from code_fixtures.blueprint import Blueprint, suite, text
from code_fixtures.calls import draw_call
from code_fixtures.networks import Network
from code_fixtures.spelling import notebook, script, with_imports

DATA = """
    table = np.loadtxt('train.csv', delimiter=',')
    X_train = torch.tensor(table[:, :-1], dtype=torch.float32)
    y_train = torch.tensor(table[:, -1]).long()
    loader = DataLoader(TensorDataset(X_train, y_train), batch_size=16, shuffle=True)
"""
TRAINING = """
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(2):
        model.train()
        for inputs, labels in loader:
            optimizer.zero_grad()
            {outputs} = model(inputs)
            loss = {loss}
            loss.backward()
            optimizer.step()
        if epoch % 10 == 0:
            print(f'Epoch {{epoch + 1}}: loss {{loss.item():.4f}}')
"""
DEVICE = "device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')"
AFTERWARDS = [
    "print(model)",
    "print(sum(p.numel() for p in model.parameters() if p.requires_grad), 'parameters')",
    "model.eval()",
    "model = model.float()",
]
WRAPPER = """
    class LitModel(L.LightningModule):
        def __init__(self, model, lr):
            super().__init__()
            self.save_hyperparameters(ignore=['model'])
            self.model = model

        def forward(self, x):
            return self.model(x)
"""
DECOYS = [
    """
    class ConvNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1 = nn.Conv2d(1, 2, 3)
            self.fc1 = nn.Linear(8, 3)

        def forward(self, x):
            return self.fc1(F.max_pool2d(F.relu(self.conv1(x)), 2).flatten(1))
    """,
    """
    class Baseline(nn.Module):
        def __init__(self, n_in=4, n_out=3):
            super().__init__()
            self.only = nn.Linear(n_in, n_out)

        def forward(self, x):
            return torch.sigmoid(self.only(x))


    baseline = Baseline()
    """,
    """
    class Rows(torch.utils.data.Dataset):
        def __init__(self, path):
            with open(path) as file:
                self.lines = file.readlines()

        def __getitem__(self, index):
            return torch.tensor([float(cell) for cell in self.lines[index].split(',')])
    """,
    """
    def accuracy(model, loader):
        with torch.no_grad():
            return np.mean([(model(x).argmax(1) == y).float().mean() for x, y in loader])
    """,
]


class Program(NamedTuple):
    network: Network
    sources: dict[str, str]  # as the user has them
    code: list[str]  # as `--code` names them
    scripts: dict[str, str]  # what is run. The last one hands `model` to `torch.save`


def draw_program(random):
    plan = Blueprint(random)
    network = Network(plan)
    call = draw_call(plan)
    chunks = [*filter(None, ["\n".join(plan.constants)]), *plan.helpers]
    building, suffix = plan.init, ""
    if plan.form != "top-level":
        building = [f"model = {network.name}({call.arguments})"]
        chunks.append(network.definition(call.parameters))
        if plan.form == "class" and plan.chance(0.06):
            # Its weights would fit as well, so the name must be given.
            plan.styles.add("twin")
            twin = suite("def forward(self, x):", "return super().forward(torch.tanh(x))")
            chunks.append(suite(f"class Squashed({network.name}):", twin))
            suffix = f":{network.name}"
    for decoy in DECOYS:
        if plan.chance(0.15):
            chunks.insert(plan.pick([0, len(chunks)]), text(decoy))
    if plan.place not in ("other file", "nowhere", "unseen"):
        files = {"train": with_imports(plan, chunks + _driver(network, call, building))}
    else:
        own_import = plan.pick([f"from network import {network.name}", "from network import *"])
        files = {"network": with_imports(plan, chunks)}
        files["train"] = with_imports(plan, _driver(network, call, building), [own_import])
    scripts = {f"{name}.py": script(parts) for name, parts in files.items()}
    sources = dict(scripts) if plan.has_call else {"network.py": scripts["network.py"]}
    if plan.has_call and plan.chance(0.25):
        plan.styles.add("notebook")
        del sources["train.py"]
        sources["train.ipynb"] = notebook(plan, files["train"])
    first, *others = sources
    return Program(network, sources, [first + suffix, *others], scripts)


def _driver(network, call, building):
    """The chunks that build, train and save the model."""
    plan, definitions = network.plan, list(call.definitions)
    is_trained = plan.chance(0.5)
    steps = [text(DATA)] * (is_trained or "_train" in call.arguments)
    lines = [*call.statements, *building]
    if plan.chance(0.35):
        definitions.append(DEVICE)
        lines[-1] += plan.pick(
            [".to(device)", "\nmodel.to(device)"] if len(building) == 1 else ["\nmodel.cpu()"]
        )
    if plan.has_call and plan.dense_names and plan.chance(0.06):
        plan.styles.add("pruned afterwards")
        layer = plan.pick(plan.dense_names).replace("self.", "model.")
        lines.append(f"prune.l1_unstructured({layer}, 'weight', amount=0.25)")
    if plan.form == "class" and plan.has_call and plan.chance(0.06):
        plan.styles.add("in a Lightning wrapper")
        definitions.append(text(WRAPPER))
        lines.append("model = LitModel(model, lr=0.01)")
    elif plan.form == "class" and plan.chance(0.04):
        plan.styles.add("DataParallel")
        lines.append("model = nn.DataParallel(model)")
    steps.append("\n".join(lines + [line for line in AFTERWARDS if plan.chance(0.2)]))
    if is_trained:
        loss = "F.mse_loss(outputs.view(-1), labels.float())" if network.is_binary else None
        training = text(TRAINING).format(
            outputs="outputs, _" if network.is_pair else "outputs",
            loss=loss or "F.cross_entropy(outputs, labels)",
        )
        if plan.chance(0.5):
            definitions.append(suite("def fit(model, loader):", training))
            training = "fit(model, loader)"
        steps.append(training)
    steps.append("torch.save(model.state_dict(), 'model.pth')")
    guard = "if __name__ == '__main__':"
    match plan.place:
        case "main":
            steps = [suite("def main():", *steps), suite(guard, "main()")]
        case "guard":
            steps = [suite(guard, *steps)]
    return definitions + steps

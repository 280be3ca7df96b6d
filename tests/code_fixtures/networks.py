"""A whole network's definition: its input, stages and output, in a class or around an `nn.Sequential`."""

import math

from code_fixtures.activations import Activations
from code_fixtures.blueprint import suite, text
from code_fixtures.layers import linear, sequential
from code_fixtures.stages import FACTORS, STAGES, dense

INPUT_SHAPES = [(4,), (5,), (7,), (1, 2, 3), (3, 3)]
FLATTENINGS = [
    "x.view(-1, {size})",
    "x.view(x.size(0), -1)",
    "x.reshape(x.shape[0], -1)",
    "torch.flatten(x, 1)",
    "x.flatten(start_dim=1)",
    "x.contiguous().view(len(x), -1).float()",
    "torch.reshape(x, (-1, {size}))",
]
# What the outputs are, then the last module and the functions that make them so.
MANY_OUTPUTS = {
    "logits": [None, "x"],
    "log-probabilities": ["nn.LogSoftmax(dim=1)", "F.log_softmax(x, dim=1)", "x.log_softmax(-1)"],
    "probabilities": ["nn.Softmax(dim=1)", "F.softmax(x, dim=1)", "torch.softmax(x, -1)", "F.softmax(x)"],
}
ONE_OUTPUT = {
    "logits": [None, "x", "x.squeeze(1)", "x.view(-1)"],
    "probabilities": [
        "nn.Sigmoid()",
        "torch.sigmoid(x)",
        "x.sigmoid().squeeze(-1)",
        "F.sigmoid(x).squeeze()",
    ],
}
IDLE = [
    "assert x.dim() >= 2, 'expected a batch'",
    "if self.training:\n    x = x + 0.1 * torch.randn_like(x)",
    "batch_size = x.size(0)",
    "# x = F.relu(x)",
    "if x.dim() == 1:\n    x = x.unsqueeze(0)",
    "print('shape:', x.shape)",
]
# With any of these a row has no answer of its own, or none that a graph of steps could give.
UNFOLLOWABLE = [
    "if x.sum() > 0:\n    x = -x",
    "x = F.dropout(x, 0.5)",
    "x = x - x.mean(dim=0)",
    "x = F.softmax(x, dim=0)",
    "x = x + torch.randn_like(x)",
    "x = x / x.max()",
    "while x.abs().max() > 1:\n    x = x / 2",
]
INITIALISATION = """
    for module in self.modules():
        if isinstance(module, nn.Linear):
            nn.init.kaiming_normal_(module.weight, nonlinearity='relu')
            if module.bias is not None:
                module.bias.data.fill_(0.01)
"""
LIGHTNING_METHODS = """
    def training_step(self, batch, batch_idx):
        x, y = batch
        loss = F.cross_entropy(self(x), y)
        self.log('train_loss', loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-3)
"""
PREDICT = """
    @torch.no_grad()
    def predict(self, x):
        self.eval()
        return self.forward(x).argmax(dim=1)
"""


class Network:
    def __init__(self, plan):
        self.plan, self.activations = plan, Activations(plan)
        self.shape = plan.pick(INPUT_SHAPES)
        self.name = plan.pick(["Net", "MLP", "Classifier", "NeuralNetwork", "Model"])
        self.is_binary, self.is_pair, self.is_unfollowable = plan.chance(0.2), False, False
        self.endings = ONE_OUTPUT if self.is_binary else MANY_OUTPUTS
        self.outputs = plan.pick(["logits", *self.endings])
        self.size = math.prod(self.shape)
        self.class_count = 2 if self.is_binary else plan.pick([2, 3, 4])
        plan.width = self.inputs = plan.size("input_size", self.size)
        self.classes = "1" if self.is_binary else plan.size("num_classes", self.class_count)
        if plan.form == "factory":
            self.name = plan.pick(["build_model", "make_mlp"])
        if plan.form in ("class", "lightning"):
            self._draw_class()
        else:
            self._draw_sequential()

    def _last_modules(self, width):
        return [linear(self.plan, width, self.classes), *filter(None, self.endings[self.outputs][:1])]

    def _draw_sequential(self):
        before = ["nn.Flatten()"] * (len(self.shape) > 1)
        self.plan.init += sequential(self.plan, self.activations, "model", before, self._last_modules)

    def _draw_class(self):
        plan = self.plan
        if len(self.shape) > 1:
            self._flatten()
        if plan.chance(0.15):
            self._normalise()
        for _ in range(plan.pick([1, 1, 2, 2, 3])):
            stage = plan.pick(STAGES)
            plan.styles.add(stage.__name__)
            stage(plan, self.activations)
            plan.forward += [plan.pick(IDLE)] * plan.chance(0.12)
        if plan.chance(0.05):
            self.is_unfollowable = True
            plan.styles.add("unfollowable")
            plan.forward.append(plan.pick(UNFOLLOWABLE))
        if plan.chance(0.15):
            plan.methods.append(suite("def extract(self, x):", *plan.forward, "return x"))
            plan.forward = ["x = self.extract(x)"]
        self._end()
        if plan.chance(0.15):
            plan.init.append("self._init_weights()")
            plan.methods.append(suite("def _init_weights(self):", text(INITIALISATION)))
        plan.init += ["self.criterion = nn.CrossEntropyLoss()"] * plan.chance(0.1)
        plan.init += ["self.unused = nn.Softmax(dim=1)"] * plan.chance(0.1)
        plan.methods += [text(PREDICT)] * plan.chance(0.2)
        plan.methods += [text(LIGHTNING_METHODS)] * (plan.form == "lightning")

    def _flatten(self):
        plan, form = self.plan, self.plan.pick(FLATTENINGS)
        if plan.chance(0.25):
            form = plan.assign("flatten", "nn.Flatten()") + "(x)"
        size = " * ".join(map(str, self.shape))
        if "{size}" in form and plan.chance(0.5):
            size = plan.assign("n_inputs", self.inputs)
        plan.forward.append(f"x = {form.format(size=size)}")

    def _normalise(self):
        plan = self.plan
        match plan.style("input", ["buffers", "unsaved buffer", "constants", "batch norm"]):
            case "buffers":
                plan.init.append(f"self.register_buffer('mean', torch.zeros({self.inputs}))")
                plan.init.append(f"self.register_buffer('std', torch.ones({self.inputs}))")
                plan.forward.append("x = (x - self.mean) / self.std")
            case "unsaved buffer":
                values = [round(plan.random.uniform(0.5, 2), 2) for _ in range(self.size)]
                plan.init.append(f"self.register_buffer('gain', torch.tensor({values}), persistent=False)")
                plan.forward.append("x = x * self.gain")
            case "constants":
                plan.forward.append(plan.pick(["x = (x - 0.1307) / 0.3081", "x = x / 2.0", "x = 2 * x - 1"]))
            case "batch norm":
                plan.forward.append(f"x = {plan.assign('bn', f'nn.BatchNorm1d({self.inputs})')}(x)")

    def _end(self):
        plan = self.plan
        plan.forward.append(f"x = {dense(plan, self.classes)}(x)")
        if plan.chance(0.08):
            plan.forward.append(f"x = x / {plan.kept('temperature', FACTORS)}")
        module, *functions = self.endings[self.outputs]
        last = f"{plan.assign('out', module)}(x)" if module and plan.chance(0.3) else plan.pick(functions)
        if self.outputs == "logits" and not self.is_binary and plan.chance(0.15):
            self.is_pair, last = True, "x, F.softmax(x, dim=1)"
            plan.styles.add("logits and probabilities")
        plan.forward.append(f"return {last}")

    def definition(self, parameters):
        """The class or function that takes these parameters."""
        plan = self.plan
        if plan.form == "factory":
            return suite(f"def {self.name}({', '.join(parameters)}):", *plan.init, "return model")
        header = f"def __init__({', '.join(['self', *parameters])}):"
        if plan.form == "sequential subclass":
            init = suite(header, *plan.init, "super().__init__(*model)")
            return suite(f"class {self.name}(nn.Sequential):", init)
        base = plan.pick(["L", "pl"]) + ".LightningModule" if plan.form == "lightning" else "nn.Module"
        signature = plan.pick(["(self, x)"] * 3 + ["(self, x: torch.Tensor) -> torch.Tensor"])
        signature = "(self, x)" if self.is_pair else signature
        methods = "\n\n".join([suite(f"def forward{signature}:", *plan.forward), *plan.methods])
        start = plan.pick(["super().__init__()", f"super({self.name}, self).__init__()"])
        start += "\nself.save_hyperparameters()" * (plan.form == "lightning")
        init = suite(header, start, *plan.init)
        if plan.chance(0.15):
            plan.styles.add("inheritance")
            parent = suite(f"class Base({base}):", methods)
            return parent + "\n\n\n" + suite(f"class {self.name}(Base):", init)
        return suite(
            f"class {self.name}({base}):", '"""A small network."""\n' * plan.chance(0.3), init + "\n", methods
        )

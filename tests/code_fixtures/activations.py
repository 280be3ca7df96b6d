"""The ways to choose and to write an activation."""

from code_fixtures.blueprint import Code

# The module, then the functions. {x} is the input, and {a} a slope.
FORMS = {
    "relu": ["nn.ReLU()", "F.relu({x})", "torch.relu({x})", "{x}.relu()", "{x}.clamp(min=0)"],
    "relu_": ["nn.ReLU(inplace=True)", "F.relu({x}, inplace=True)", "{x}.relu_()", "torch.relu_({x})"],
    "tanh": ["nn.Tanh()", "torch.tanh({x})", "F.tanh({x})", "{x}.tanh()", "nn.Tanh()({x})"],
    "sigmoid": ["nn.Sigmoid()", "torch.sigmoid({x})", "F.sigmoid({x})", "{x}.sigmoid()"],
    "leaky": ["nn.LeakyReLU({a})", "F.leaky_relu({x}, {a})", "F.leaky_relu({x}, negative_slope={a})"],
    "leaky_": ["nn.LeakyReLU(negative_slope={a}, inplace=True)", "F.leaky_relu_({x}, {a})"],
    "usual leaky": ["nn.LeakyReLU()", "F.leaky_relu({x})"],
    "elu": ["nn.ELU(alpha={a})", "F.elu({x})", "F.elu({x}, alpha={a})"],
    "selu": ["nn.SELU()", "F.selu({x})", "torch.selu({x})"],
    "gelu": ["nn.GELU()", "F.gelu({x})"],
    "gelu-tanh": ["nn.GELU(approximate='tanh')", "F.gelu({x}, approximate='tanh')"],
    "silu": ["nn.SiLU()", "F.silu({x})"],
    "softplus": ["nn.Softplus()", "F.softplus({x})"],
    "mish": ["nn.Mish()", "F.mish({x})"],
    "softsign": ["nn.Softsign()", "F.softsign({x})"],
    "relu6": ["nn.ReLU6()", "F.relu6({x})", "torch.clamp({x}, 0, 6)"],
    "hardtanh": ["nn.Hardtanh()", "F.hardtanh({x})", "F.hardtanh({x}, -0.5, 2.0)"],
    "hardsigmoid": ["nn.Hardsigmoid()", "F.hardsigmoid({x})"],
    "hardswish": ["nn.Hardswish()", "F.hardswish({x})"],
    "prelu": ["nn.PReLU()"],
}
WEIGHTS = dict.fromkeys(FORMS, 1) | {"relu": 10, "relu_": 2, "tanh": 3, "sigmoid": 2, "leaky": 3, "gelu": 2}
SLOPES = [0.05, 0.1, 0.2, 0.3, 0.5]
NAMES = {"relu": "nn.ReLU", "tanh": "nn.Tanh", "gelu": "nn.GELU", "elu": "nn.ELU", "sigmoid": "nn.Sigmoid"}
BY_HAND = [
    "x * torch.sigmoid(x)",
    "x * torch.tanh(F.softplus(x))",
    "x * F.relu6(x + 3) / 6",
    "0.5 * x * (1 + torch.erf(x / math.sqrt(2)))",
    "0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * torch.pow(x, 3))))",
    "1 / (1 + torch.exp(-x))",
    "torch.max(x, 0.1 * x)",
    "torch.maximum(x, torch.zeros_like(x))",
]
IF_CHAIN = """
    def get_activation(name):
        name = name.lower()
        if name == "relu":
            return nn.ReLU()
        elif name in ("tanh", "hyperbolic"):
            return nn.Tanh()
        elif name.startswith("leaky"):
            return nn.LeakyReLU(0.2)
        raise ValueError(f"Unknown activation: {name}")
"""
MATCH = """
    def get_activation(name: str) -> nn.Module:
        match name:
            case "relu":
                return nn.ReLU()
            case "Tanh" | "tanh":
                return nn.Tanh()
            case _:
                return nn.LeakyReLU(0.3)
"""
FIXED = {"one": 10, "mixed": 4, "by hand": 2}
CHOSEN = dict.fromkeys(["dict", "instances", "getattr", "if-chain", "match", "class", "function"], 1)


class Activations:
    def __init__(self, plan):
        self.plan = plan
        self.way = plan.style("activation", FIXED | CHOSEN)
        self.kind, self.formula, self.shared = plan.pick(WEIGHTS), plan.pick(BY_HAND), None

    def module(self):
        """An expression that makes one, in `__init__`."""
        plan = self.plan
        match self.way:
            case "by hand":
                plan.define(f"""
                    class Activation(nn.Module):
                        def forward(self, x):
                            return {self.formula}
                """)
                return "Activation()"
            case "dict" | "instances":
                inside, outside = ("", "()") if self.way == "dict" else ("()", "")
                entries = ", ".join(f"{name!r}: {module}{inside}" for name, module in NAMES.items())
                plan.define(f"ACTIVATIONS = {{{entries}}}")
                return f"ACTIVATIONS[{self._chosen(list(NAMES))}]{outside}"
            case "getattr":
                return f"getattr(nn, {self._chosen(['ReLU', 'Tanh', 'SiLU', 'LeakyReLU'])})()"
            case "if-chain" | "match":
                plan.define(IF_CHAIN if self.way == "if-chain" else MATCH)
                return f"get_activation({self._chosen(['relu', 'Tanh', 'leaky_relu'])})"
            case "class":
                return f"{self._chosen(list(map(Code, NAMES.values())))}()"
        return self._filled(self._forms()[0], "", plan.setting)

    def of(self, value):
        """An expression that applies one, in `forward`."""
        plan = self.plan
        if self.way == "by hand" and plan.chance(0.6):
            plan.define(f"def activate(x):\n    return {self.formula}")
            return f"activate({value})"
        if self.way in ("one", "mixed"):
            functions = self._forms()[1:]
            if functions and plan.chance(0.65):
                form = plan.pick(functions)
                is_method_of_sum = form.startswith("{x}") and " " in value
                return self._filled(form, f"({value})" if is_method_of_sum else value, plan.kept)
            if self.way == "mixed":
                return f"{plan.assign('act', self.module())}({value})"
        self.shared = self.shared or plan.assign("activation", self._callable())
        return f"{self.shared}({value})"

    def _callable(self):
        if self.way == "function":
            return self._chosen(list(map(Code, ["F.relu", "torch.tanh", "F.elu", "torch.sigmoid"])))
        return self.module()

    def _chosen(self, values):
        return self.plan.setting("activation", values, may_be_literal=False)

    def _forms(self):
        return FORMS[self.plan.pick(WEIGHTS) if self.way == "mixed" else self.kind]

    def _filled(self, form, value, setting):
        return form.format(x=value, a=setting("slope", SLOPES) if "{a}" in form else "")

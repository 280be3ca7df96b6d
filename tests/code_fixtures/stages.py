"""Hidden stages of a class. Each adds to `__init__` and `forward`, and takes `x` to a new `x`."""

from code_fixtures.blueprint import suite, text
from code_fixtures.containers import by_name, container, made_by_function, module_list
from code_fixtures.layers import EPSILONS, dropout, hidden, linear, norm

FACTORS = [0.25, 0.5, 1.5, 2.0]


def dense(plan, outputs):
    """Adds a layer that reads the present width, and returns its name."""
    name = plan.assign(plan.pick({"fc": 5, "linear": 1, "l": 1}), linear(plan, plan.width, outputs))
    plan.dense_names.append(name)
    plan.width = outputs
    return name


def plain(plan, act):
    calls = [lambda value: f"{dense(plan, hidden(plan))}({value})", act.of]
    if plan.chance(0.35):
        calls.insert(
            plan.pick([1, 1, 2]), lambda value: f"{plan.assign('bn', norm(plan, plan.width))}({value})"
        )
    if plan.chance(0.2):
        calls.append(lambda value: f"{plan.assign('drop', dropout(plan))}({value})")
    elif plan.chance(0.2):
        calls.append("F.dropout({}, p=0.3, training=self.training)".format)
    value = "x"
    for call in calls:
        value = call(value)
        if call is calls[-1] or plan.chance(0.5):
            plan.forward.append(f"x = {value}")
            value = "x"


def residual(plan, act):
    plain(plan, act)
    branch = act.of(f"{dense(plan, plan.width)}(x)")
    forms = [
        "x = x + {branch}",
        "identity = x\nx = {branch}\nx = x + identity",
        "x = torch.add({branch}, x)",
        "x = x.add({branch}, alpha={factor})",
        "x = x + {factor} * {branch}",
        "x = ({branch} - x) / {factor}",
        "x = x * torch.sigmoid({branch})",
        "x = torch.mul(x, {branch}).div(2)",
        "x = sum([x, {branch}])",
        "if {switch}:\n    x = x + {branch}\nelse:\n    x = {branch}",
    ]
    form = plan.pick(forms)
    factor = "{factor}" in form and plan.kept("branch_scale", FACTORS)
    switch = "{switch}" in form and plan.kept("use_skip", [True, False])
    plan.forward.append(form.format(branch=branch, factor=factor, switch=switch))


def in_place(plan, act):
    """Another name for the same tensor sees the change, and a clone does not."""
    first = dense(plan, hidden(plan))
    second = dense(plan, plan.width)
    alias = plan.pick(["x", "x", "x.clone()", "x.view(x.size(0), -1)", "x.detach()", "x * 1"])
    changes = [
        "x.relu_()",
        "F.relu(x, inplace=True)",
        "x *= 0.5",
        "x = x * 0.5",
        "x += 1",
        "x.mul_(2).tanh_()",
    ]
    changes += ["x.clamp_(min=0)", "x.relu()", f"{plan.assign('relu', 'nn.ReLU(True)')}(x)"]
    joined = plan.pick(["out += skip", "out.add_(skip)", "out = out + skip", "out -= skip"])
    plan.forward += [f"x = {first}(x)", f"skip = {alias}", plan.pick(changes), f"out = {second}(x)", joined]
    plan.forward.append(f"x = {act.of('out')}")


def branches(plan, act):
    inputs = plan.width
    left = act.of(f"{dense(plan, hidden(plan))}(x)")
    width, call = plan.width, plan.pick(["cat([{}], dim=1)", "cat(({}), 1)", "cat([{}], -1)", "hstack([{}])"])
    if plan.chance(0.5):
        parts, plan.width = plan.pick(["x, left", "left, x"]), f"{inputs} + {width}"
    else:
        plan.width = inputs
        parts, plan.width = f"torch.tanh({dense(plan, '3')}(x)), left", f"{width} + 3"
    plan.forward += [f"left = {left}", f"x = torch.{call.format(parts)}"]


def blocks(plan, act):
    plain(plan, act)
    plan.define("""
        class ResidualBlock(nn.Module):
            def __init__(self, dim, activation=None, scale=1.0):
                super().__init__()
                self.norm = nn.LayerNorm(dim)
                self.up, self.down = nn.Linear(dim, dim + 2), nn.Linear(dim + 2, dim)
                self.activation = activation if activation is not None else nn.ReLU()
                self.scale = scale

            def forward(self, x):
                return x + self.scale * self.down(self.activation(self.up(self.norm(x))))
    """)
    arguments = plan.pick(["", f", {act.module()}", f", activation={act.module()}, scale=0.5"])
    block = f"ResidualBlock({plan.width}{arguments})"
    many = f"[{block} for _ in range({plan.setting('num_blocks', [1, 2])})]"
    way = plan.pick([block, f"nn.Sequential(*{many})", f"nn.ModuleList({many})"])
    name = plan.assign("blocks", way)
    plan.forward.append(f"for block in {name}:\n    x = block(x)" if "List" in way else f"x = {name}(x)")


def raw_parameters(plan, act):
    inputs, plan.width = plan.width, hidden(plan)
    straight = ["x @ {W} + {b}", "torch.matmul(x, {W}) + {b}", "x.mm({W}) + {b}", "torch.addmm({b}, x, {W})"]
    transposed = ["F.linear(x, {W}, {b})", "x @ {W}.T + {b}", "{b} + x.matmul({W}.t())"]
    form = plan.pick(straight + transposed)
    shape = f"{inputs}, {plan.width}" if form in straight else f"{plan.width}, {inputs}"
    start = plan.pick(["torch.randn({}) * 0.01", "torch.empty({})", "torch.zeros({}), requires_grad=True"])
    weights = plan.assign("W", f"nn.Parameter({start.format(shape)})")
    plan.init += [f"nn.init.xavier_uniform_({weights})"] * ("empty" in start)
    bias = plan.assign("b", f"nn.Parameter(torch.zeros({plan.pick(['', '', '1, '])}{plan.width}))")
    plan.forward.append(f"x = {act.of(form.format(W=weights, b=bias))}")


def norm_by_hand(plan, act):
    plan.forward.append(f"x = {dense(plan, hidden(plan))}(x)")
    gain = plan.assign("gamma", f"nn.Parameter(torch.ones({plan.width}))")
    bias = plan.assign("beta", f"nn.Parameter(torch.zeros({plan.width}))")
    forms = [
        """
        mean = x.mean(dim=-1, keepdim=True)
        var = x.var(dim=-1, keepdim=True, unbiased=False)
        x = {gain} * (x - mean) / torch.sqrt(var + {eps}) + {bias}
        """,
        "x = {gain} * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + {eps}) + {bias}",
        """
        centred = x - torch.mean(x, 1, keepdim=True)
        x = centred / ((centred ** 2).mean(1, keepdim=True) + {eps}).sqrt() * {gain} + {bias}
        """,
        "x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + {eps}) * {gain} + {bias}",
        "x = F.layer_norm(x, {gain}.shape, {gain}, {bias}, {eps})",
    ]
    plan.forward.append(text(plan.pick(forms)).format(gain=gain, bias=bias, eps=plan.kept("eps", EPSILONS)))
    plan.forward.append(f"x = {act.of('x')}")


def used_twice(plan, act):
    plain(plan, act)
    step = act.of(f"{dense(plan, plan.width)}(x)")
    plan.forward.append(suite(f"for _ in range({plan.kept('repeats', [1, 2, 3])}):", f"x = {step}"))


def reparametrised(plan, act):
    inputs, plan.width = plan.width, hidden(plan)
    wrapper = plan.pick(["nn.utils.weight_norm({})", "nn.utils.parametrizations.weight_norm({})", "{}", "{}"])
    name = plan.assign("fc", wrapper.format(linear(plan, inputs, plan.width)))
    if wrapper == "{}":
        plan.init.append(f"prune.random_unstructured({name}, name='weight', amount=0.3)")
    plan.forward.append(f"x = {act.of(f'{name}(x)')}")


STAGES = {
    plain: 10,
    container: 5,
    module_list: 4,
    residual: 3,
    by_name: 2,
    in_place: 2,
    branches: 2,
    blocks: 2,
}
STAGES |= {made_by_function: 1, raw_parameters: 2, norm_by_hand: 1.5, used_twice: 0.7, reparametrised: 1.3}

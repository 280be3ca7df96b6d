"""Single layers, and the ways to fill an `nn.Sequential`."""

from code_fixtures.blueprint import suite

EPSILONS = [0.001, 0.01, 0.1, 0.3]
SIZE_LISTS = [[5], [6, 4], [4, 4], [3, 5, 4], [4, 4, 4]]


def hidden(plan):
    size = plan.size("hidden_size", plan.pick([4, 5, 6]))
    return plan.pick([size] * 5 + [f"{size} + 1", f"2 * {size} // 3 + 1", "4", "5"])


def hidden_sizes(plan):
    return plan.setting("layer_sizes", SIZE_LISTS, may_be_literal=False)


def linear(plan, inputs, outputs):
    forms = {"{}, {}": 8, "in_features={}, out_features={}": 2, "{}, {}, bias=False": 1, "{}, {}, True": 0.3}
    return f"nn.Linear({plan.pick(forms).format(inputs, outputs)})"


def norm(plan, width):
    kind = plan.style("norm", {"BatchNorm1d": 6, "LayerNorm": 3, "RMSNorm": 0.5})
    plain = "affine=False" if kind == "BatchNorm1d" else "elementwise_affine=False"
    extra = plan.pick({"": 5, ", eps={}": 3, ", {}": 1, f", {plain}": 1})
    return f"nn.{kind}({width}{extra.format(plan.setting('eps', EPSILONS) if '{}' in extra else '')})"


def dropout(plan):
    rate = plan.setting("dropout", [0.1, 0.25, 0.5])
    return plan.pick(
        [
            f"nn.Dropout({rate})",
            f"nn.Dropout(p={rate})",
            f"nn.Dropout({rate}) if {rate} > 0 else nn.Identity()",
        ]
    )


def unit(plan, activations, inputs, outputs):
    """The modules of one hidden layer."""
    after = [activations.module()]
    if plan.chance(0.35):
        after.insert(plan.pick([0, 0, 1]), norm(plan, outputs))
    return [linear(plan, inputs, outputs), *after, *([dropout(plan)] if plan.chance(0.3) else [])]


def sequential(plan, activations, target, before=(), ending=None):
    """Statements that put an `nn.Sequential` in `target`. `ending` gives its last modules, by their input."""
    ways = {"plain": 5, "OrderedDict": 2, "add_module": 2, "append": 1, "loop": 4, "comprehension": 1}
    way = plan.style("Sequential", ways)
    if way in ("loop", "comprehension"):
        lines = (_loop if way == "loop" else _comprehension)(plan, activations, before)
        lines += [f"layers.append({module})" for module in (ending(plan.width) if ending else [])]
        return [*lines, f"{target} = nn.Sequential(*layers)"]
    modules = list(before)
    for _ in range(plan.pick([1, 2])):
        inputs, plan.width = plan.width, hidden(plan)
        modules += unit(plan, activations, inputs, plan.width)
    modules += ending(plan.width) if ending else []
    # The names are shuffled, so that their order says nothing.
    names = [f"layer{at}" for at in plan.random.sample(range(20), len(modules))]
    named = [f"({name!r}, {module})" for name, module in zip(names, modules, strict=True)]
    if way == "plain":
        return [suite(f"{target} = nn.Sequential(", *(f"{module}," for module in modules)), ")"]
    if way == "OrderedDict":
        return [suite(f"{target} = nn.Sequential(OrderedDict([", *(f"{pair}," for pair in named)), "]))"]
    calls = (
        [f"append({module})" for module in modules] if way == "append" else map("add_module{}".format, named)
    )
    return [f"{target} = nn.Sequential()", *(f"{target}.{call}" for call in calls)]


def size_loop(plan):
    """Statements ahead of a loop over layers, its header, which binds `i`, and each layer's two sizes."""
    lines = [f"dims = {plan.pick(['[{}] + list({})', '[{}, *{}]']).format(plan.width, hidden_sizes(plan))}"]
    plan.width = f"{hidden_sizes(plan)}[-1]"
    return lines, *plan.pick(
        [
            ("for i in range(len(dims) - 1)", "dims[i]", "dims[i + 1]"),
            ("for i, (n_in, n_out) in enumerate(zip(dims[:-1], dims[1:]))", "n_in", "n_out"),
            ("for i, size in enumerate(dims[1:])", "dims[i]", "size"),
        ]
    )


def _loop(plan, activations, before):
    if plan.chance(0.5):
        lines, header, inputs, outputs = size_loop(plan)
    else:
        lines, header = [f"previous = {plan.width}"], f"for size in {hidden_sizes(plan)}"
        inputs, outputs, plan.width = "previous", "size", f"{hidden_sizes(plan)}[-1]"
    modules = unit(plan, activations, inputs, outputs)
    listed = f"[{', '.join(modules)}]"
    appended = [f"layers.append({module})" for module in modules]
    body = plan.pick([appended, appended, [f"layers += {listed}"], [f"layers.extend({listed})"]])
    if plan.chance(0.3):
        switch = plan.setting("use_norm", [True, False], may_be_literal=False)
        body.append(suite(f"if {switch}:", f"layers.append({norm(plan, outputs)})"))
    body += ["previous = size"] * (inputs == "previous")
    return [*lines, f"layers = [{', '.join(before)}]", suite(f"{header}:", *body)]


def _comprehension(plan, activations, before):
    lines, header, inputs, outputs = size_loop(plan)
    modules = ", ".join(unit(plan, activations, inputs, outputs))
    forms = [f"[nn.Sequential({modules}) {header}]", f"[module {header} for module in ({modules})]"]
    return [*lines, f"layers = {f'[{before[0]}] + ' if before else ''}{plan.pick(forms)}"]

"""Hidden stages whose layers lie in a container. See stages.py."""

from code_fixtures.blueprint import suite
from code_fixtures.layers import hidden, linear, norm, sequential, size_loop


def container(plan, act):
    name = plan.member(plan.pick(["net", "features", "encoder"]))
    plan.init += sequential(plan, act, name)
    plan.forward.append(plan.pick([f"x = {name}(x)"] * 4 + [f"for layer in {name}:\n    x = layer(x)"]))


def module_list(plan, act):
    name = plan.member("layers")
    lines, header, inputs, outputs = size_loop(plan)
    layer = linear(plan, inputs, outputs)
    appended = [f"{name} = nn.ModuleList()", suite(f"{header}:", f"{name}.append({layer})")]
    plan.init += lines + plan.pick([appended, [f"{name} = nn.ModuleList([{layer} {header}])"]])
    match plan.style("ModuleList", ["each", "index", "zip", "enumerate", "slice"]):
        case "each":
            loop = suite(f"for layer in {name}:", f"x = {act.of('layer(x)')}")
        case "index":
            loop = suite(f"for i in range(len({name})):", f"x = {name}[i](x)", f"x = {act.of('x')}")
        case "zip":
            norms = plan.assign("norms", f"nn.ModuleList({norm(plan, 'size')} for size in dims[1:])")
            loop = suite(f"for layer, norm in zip({name}, {norms}):", f"x = {act.of('norm(layer(x))')}")
        case "enumerate":
            test = plan.pick([f"i < len({name}) - 1", "i % 2 == 0", "i != 1"])
            body = ["x = layer(x)", suite(f"if {test}:", f"x = {act.of('x')}")]
            loop = suite(f"for i, layer in enumerate({name}):", *body)
        case "slice":
            loop = suite(f"for layer in {name}[:-1]:", f"x = {act.of('layer(x)')}")
            loop += f"\nx = torch.tanh({name}[-1](x))"
    plan.forward.append(loop)


def by_name(plan, act):
    name = plan.member("stack")
    lines, header, inputs, outputs = size_loop(plan)
    layer, key = linear(plan, inputs, outputs), f"f'{name.removeprefix('self.')}_{{i}}'"
    count = plan.member("depth")
    lines.append(f"{count} = len(dims) - 1")
    loop, module = f"for i in range({count}):", f"getattr(self, {key})"
    match plan.style("by name", ["setattr", "add_module", "ModuleDict"]):
        case "setattr":
            lines.append(suite(f"{header}:", f"setattr(self, {key}, {layer})"))
        case "add_module":
            lines.append(suite(f"{header}:", f"self.add_module({key}, {layer})"))
        case "ModuleDict":
            lines.append(f"{name} = nn.ModuleDict({{{key}: {layer} {header}}})")
            loop, module = plan.pick(
                [
                    (loop, f"{name}[{key}]"),
                    (f"for layer in {name}.values():", "layer"),
                    (f"for name, layer in {name}.items():", "layer"),
                ]
            )
    plan.init += lines
    plan.forward.append(suite(loop, f"x = {act.of(f'{module}(x)')}"))


def made_by_function(plan, act):
    inputs, plan.width = plan.width, hidden(plan)
    body = "return nn.Sequential(nn.Linear(n_in, n_out), nn.BatchNorm1d(n_out, **options), activation)"
    if plan.chance(0.5):
        maker = "dense_block"
        plan.define(suite("def dense_block(n_in, n_out, activation, **options):", body))
    else:
        maker = plan.member("_make_block")
        header = f"def {maker.removeprefix('self.')}(n_in, n_out, activation, **options):"
        plan.methods.append("@staticmethod\n" + suite(header, body))
    arguments = f"{inputs}, {plan.width}, {act.module()}{plan.pick(['', ', eps=0.1'])}"
    plan.forward.append(f"x = {plan.assign('block', f'{maker}({arguments})')}(x)")

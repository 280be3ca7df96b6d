"""How settings get from the top of a script to the constructor."""

from typing import NamedTuple

from code_fixtures.blueprint import Code, suite

FROM_DATA = {
    "input_size": ["X_train.shape[1]", "len(X_train[0])", "X_train.size(1)"],
    "num_classes": ["len(torch.unique(y_train))", "int(y_train.max()) + 1"],
}


class Call(NamedTuple):
    parameters: list[str]  # of the definition
    definitions: list[str]  # at the top level of the file that calls
    statements: list[str]  # just ahead of the call
    arguments: str


def draw_call(plan):
    if plan.takes_config:
        plan.styles.add(f"whole config: {plan.carrier}")
        definitions, statements, _ = _carry(plan, plan.settings)
        return Call(["config"], definitions, statements, "config")
    required, overridden, defaults = [], [], []
    for setting in plan.settings:
        can_pass = setting.is_size or plan.place != "nowhere"
        plan.pick([required, overridden, overridden, defaults] if can_pass else [defaults]).append(setting)
    parameters = [each.name for each in required]
    parameters += [f"{each.name}={each.decoy!r}" for each in overridden]
    parameters += [f"{each.name}={each.value!r}" for each in defaults]
    passed = required + overridden
    values = {each.name: repr(each.value) for each in passed}
    definitions, statements = [], []
    if plan.has_call:
        from_data = [name for name in FROM_DATA if name in values and plan.chance(0.4)]
        values |= {name: plan.pick(FROM_DATA[name]) for name in from_data}
        plan.styles |= {"sizes from the data"} if from_data else set()
        carried = [each for each in passed if each.name not in from_data and not isinstance(each.value, Code)]
        if carried and plan.carrier != "literals":
            plan.styles.add(f"settings: {plan.carrier}")
            definitions, statements, access = _carry(plan, carried)
            if plan.carrier in ("dict", "file") and plan.chance(0.5):
                rest = [f"{each.name}={values[each.name]}" for each in passed if each not in carried]
                return Call(parameters, definitions, statements, ", ".join([*rest, "**config"]))
            values |= {each.name: access.format(each.name) for each in carried}
    positional = plan.pick([0, len(required), len(passed)])
    arguments = [
        value if at < positional else f"{name}={value}" for at, (name, value) in enumerate(values.items())
    ]
    return Call(parameters, definitions, statements, ", ".join(arguments))


def _carry(plan, settings):
    """Definitions, statements, and the form of an expression that then gives a setting by its name."""
    if plan.carrier == "file":
        plan.config_file = {each.name: each.value for each in settings}
        return [], [suite("with open('config.json') as file:", "config = json.load(file)")], "config[{!r}]"
    late = [each for each in settings if plan.chance(0.25)]
    first = {each.name: each.decoy if each in late else each.value for each in settings}
    if plan.carrier != "dict":  # a dict may be unpacked into the call
        first["lr"] = 0.001
    keywords = ", ".join(f"{each.name}={each.value!r}" for each in late)
    lines = [f"{name} = {value!r}" for name, value in first.items()]
    changes = [f"config.{each.name} = {each.value!r}" for each in late]
    match plan.carrier:
        case "constants":
            return ["\n".join(lines + [change.removeprefix("config.") for change in changes])], [], "{}"
        case "dict":
            assigned = [f"config[{each.name!r}] = {each.value!r}" for each in late]
            updated = [f"config.update({keywords})"] * bool(late)
            return [f"config = {first!r}"], plan.pick([assigned, updated]), "config[{!r}]"
        case "dataclass":
            fields = [f"{name}: {type(value).__name__} = {_field(value)}" for name, value in first.items()]
            return (
                ["@dataclass\n" + suite("class Config:", *fields)],
                [f"config = Config({keywords})"],
                "config.{}",
            )
        case "class":
            return [suite("class Config:", *lines)], ["config = Config()", *changes], "config.{}"
        case "namespace":
            entries = ", ".join(f"{name}={value!r}" for name, value in first.items())
            return [f"config = SimpleNamespace({entries})"], changes, "config.{}"
    parser = ["parser = argparse.ArgumentParser(description='Train an MLP')", *map(_option, first.items())]
    if plan.chance(0.5):
        return [], [*parser, "config = parser.parse_args()", *changes], "config.{}"
    function = suite("def parse_args():", *parser, "return parser.parse_args()")
    return [function], ["config = parse_args()", *changes], "config.{}"


def _field(value):
    return f"field(default_factory=lambda: {value})" if isinstance(value, list) else repr(value)


def _option(entry):
    name, value = entry
    details = f"type={type(value).__name__}, default={value!r}"
    if isinstance(value, bool):
        details = f"action='store_{str(not value).lower()}'"
    if isinstance(value, list):
        details = f"type=int, nargs='+', default={value}"
    return f"parser.add_argument('--{name.replace('_', '-')}', {details})"

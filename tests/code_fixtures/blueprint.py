"""One model's source text while it is drawn. It says `torch.`, `nn.` and `F.` until spelling.py has it."""

from collections import Counter
from textwrap import dedent, indent
from typing import NamedTuple

FORMS = {"class": 12, "lightning": 3, "top-level": 2, "factory": 2, "sequential subclass": 1}
# What carries the settings to the call that builds the model.
CARRIERS = ["literals", "constants", "dict", "dataclass", "argparse", "namespace", "class", "file"]
# In "nowhere" the file only defines the model. "unseen" is the same, but the lost call overrode defaults.
PLACES = {"top level": 5, "main": 3, "guard": 2, "other file": 2, "nowhere": 2, "unseen": 1}


class Code(str):
    """A setting's value that is an expression, such as a class."""

    def __repr__(self):
        return str(self)


class Setting(NamedTuple):
    name: str
    value: object
    decoy: object  # a wrong value, for a default that is overridden
    is_size: bool  # the weights tell it


def text(template):
    return dedent(template).strip("\n")


def suite(header, *parts):
    return header + "\n" + indent("\n".join(filter(None, parts)), "    ")


class Blueprint:
    def __init__(self, random):
        self.random = random
        self.form, self.place, self.carrier = self.pick(FORMS), self.pick(PLACES), self.pick(CARRIERS)
        if self.form == "top-level":
            self.place = self.pick(["top level", "main", "guard"])
        self.has_call = self.place not in ("nowhere", "unseen")
        can_take_config = self.form in ("class", "factory") and self.carrier not in CARRIERS[:2]
        self.takes_config = can_take_config and self.has_call and self.chance(0.3)
        self.styles = {self.form, f"call: {self.place}"}
        self.settings, self.constants, self.helpers = [], [], {}
        self.init, self.forward, self.methods = [], [], []
        self.width = ""  # of `x` so far, as an expression that holds in `__init__`
        self.dense_names = []
        self.config_file = {}  # settings that the program reads from a file which the user does not name
        self._expressions, self._counts = {}, Counter()

    def pick(self, options):
        """One of a list, or a key of a dict of weights."""
        weights = list(options.values()) if isinstance(options, dict) else None
        return self.random.choices(list(options), weights)[0]

    def chance(self, probability):
        return self.random.random() < probability

    def style(self, subject, options):
        choice = self.pick(options)
        self.styles.add(f"{subject}: {choice}")
        return choice

    def member(self, stem):
        """A new attribute, such as `self.fc2`."""
        self._counts[stem] += 1
        return f"self.{stem}{self._counts[stem]}"

    def assign(self, stem, expression):
        name = self.member(stem)
        self.init.append(f"{name} = {expression}")
        return name

    def define(self, template):
        self.helpers[text(template)] = None

    def size(self, name, value):
        """An expression for the size, which holds in `__init__`."""
        return self._expression(Setting(name, value, value + 3, is_size=True), may_be_literal=True)

    def setting(self, name, values, may_be_literal=True):
        """The same, for one of the values."""
        return self._expression(Setting(name, *self.random.sample(values, 2), is_size=False), may_be_literal)

    def kept(self, name, values):
        """The same, for `forward`."""
        expression = self.setting(name, values)
        if name in expression and "self." not in expression:
            line = f"self.{name} = {expression}"
            self.init += [line] * (line not in self.init)
            return f"self.{name}"
        return expression

    def _expression(self, setting, may_be_literal):
        if setting.name not in self._expressions:
            self._expressions[setting.name] = self._route(setting, may_be_literal)
        return self._expressions[setting.name]

    def _route(self, setting, may_be_literal):
        name, value = setting.name, setting.value
        can_pass = self.form != "top-level" and not (self.takes_config and isinstance(value, Code))
        route = self.pick({"literal": 2 * may_be_literal, "constant": 2, "parameter": 7 * can_pass})
        if route == "literal":
            return repr(value)
        if route == "constant":
            self.constants.append(self._constant(name.upper(), value, setting.decoy))
            return name.upper()
        self.settings.append(setting)
        if self.takes_config:
            keyed = self.pick([f"config[{name!r}]", f"config.get({name!r}, {setting.decoy!r})"])
            return keyed if self.carrier in ("dict", "file") else f"config.{name}"
        if self.form == "lightning" and self.chance(0.6):
            return self.pick([f"self.hparams.{name}"] * 3 + [f"self.hparams[{name!r}]"])
        return name

    def _constant(self, name, value, decoy):
        forms = [f"{name} = {value!r}"] * 3 + [f"{name} = {decoy!r}\n{name} = {value!r}  # works better"]
        if type(value) is int:
            forms += [f"{name} = {value * 2} // 2", f"{name}: int = 2 ** 1 + {value - 2}"]
        if type(value) is float:
            forms += [f"{name} = {value * 4} / 4", f"{name}, SEED = {value}, 42"]
        return self.pick(forms)

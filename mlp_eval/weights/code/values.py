"""What the code's functions, classes and objects are while it is followed."""

import ast
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeGuard

from mlp_eval.files import limits
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.signatures import Signature
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown


class Function:
    def __init__(
        self,
        node: ast.FunctionDef | ast.Lambda,
        scope: Scope,
        signature: Signature,
        body: Callable[[Scope], Any],
    ) -> None:
        self.name = getattr(node, "name", "lambda")
        self.place, self.signature, self.body = Place(scope.source, node), signature, body
        # A method does not see the names of its class.
        self.scope = scope.parent if scope.is_class and scope.parent else scope
        self.owner: Class | None = None
        self.latest_variables: dict[str, Any] = {}
        self.is_called = False

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.enter(*self.signature.bind(arguments, keywords))

    def enter(self, bound: dict[str, Any], defaulted: frozenset[str]) -> Any:
        run = self.scope.run
        start, place = run.changes.tick(), run.place
        self.is_called |= not run.is_tracing
        if self.name == "__init__" and isinstance(made := next(iter(bound.values()), None), Instance):
            made.recipe = made.recipe or Recipe(self, bound, defaulted, place)
        result = self.invoke(bound)
        # A Sequential that a function puts together can be built again only by that function.
        if isinstance(result, Instance) and not result.recipe and result.made_at > start:
            result.recipe, result.made_at = Recipe(self, bound, defaulted, place), run.changes.tick()
        return result

    @cached_property
    def attributes_set(self) -> list[ast.Attribute]:
        """Of a method: the attributes of its own object that it assigns."""
        own = self.signature.positional[:1]
        stores = (
            each for each in ast.walk(self.place.node) if isinstance(getattr(each, "ctx", None), ast.Store)
        )
        return [
            each
            for each in stores
            if isinstance(each, ast.Attribute) and [getattr(each.value, "id", "")] == own
        ]

    def invoke(self, bound: dict[str, Any]) -> Any:
        scope = Scope(self.scope.run, self.scope.source, self.scope, self)
        scope.variables.update(bound)
        self.latest_variables = scope.variables
        with scope.run.nested():
            return self.body(scope)


class Recipe(NamedTuple):
    """The call that built an object."""

    function: Function
    arguments: dict[str, Any]
    defaulted: frozenset[str]
    place: Place | None  # None where the code has no such call


class Decorated(NamedTuple):
    kind: str  # staticmethod, classmethod or property
    function: Any


class Class:
    """One of the author's, or, without a place, one of a library's."""

    def __init__(
        self, name: str, members: dict[str, Any], *bases: "Class", place: Place | None = None
    ) -> None:
        self.name, self.members, self.place = name, members, place
        inherited = [each for base in bases for each in base.lineage]
        self.lineage: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        self.fields: list[str] = []  # the annotated names, as a dataclass takes them
        self.has_unknown_base: bool = any(base.has_unknown_base for base in bases)
        self.is_called = False
        self.made_at = 0
        limits.check(len(self.lineage), limits.NESTING, "levels of nesting")

    def member(self, name: str, instance: "Instance | None" = None, after: "Class | None" = None) -> Any:
        """Bound to the instance, if it is a method. With `after`, as `super()` finds it."""
        lineage = self.lineage[self.lineage.index(after) + 1 :] if after else self.lineage
        owner = next((each for each in lineage if name in each.members), None)
        found: Any = owner.members[name] if owner else MISSING
        if isinstance(found, Decorated):
            if found.kind == "property" and instance:
                return found.function(instance)
            return partial(found.function, self) if found.kind == "classmethod" else found.function
        is_method = isinstance(found, Function) or (callable(found) and owner and not owner.place)
        return partial(found, instance) if is_method and instance else found

    def has_property(self, name: str) -> bool:
        """One with a setter is unknown, as its decorator is."""
        found = [each.members[name] for each in self.lineage if each.place and name in each.members]
        return any(
            isinstance(each, Decorated) or (isinstance(each, Unknown) and ".setter" in each.place.expression)
            for each in found[:1]
        )

    def descends_from(self, name: str) -> bool:
        return any(each.name == name and not each.place for each in self.lineage)


class Instance:
    def __init__(self, run: Run, kind: Class) -> None:
        self.run, self.kind, self.place = run, kind, run.place
        self.is_module = kind.descends_from("Module")
        self.attributes: dict[str, Any] = run.changes.made({})
        self.modules: dict[str, Any] = run.changes.made({})
        self.recipe: Recipe | None = None
        self.made_at = run.changes.tick()
        self.set_at: dict[str, int] = {}
        self.is_part = bool(run.constructors)
        self.is_saved = False
        self.late: dict[str, Unknown] = {}  # what was replaced after it was last saved
        self.files: set[str | None] = (
            set()
        )  # the names under which it is saved; None for one that is not known
        self.path = ""  # in the model
        self.read_names: set[str] = set()

    def expect_intact(self) -> None:
        for holder in self, self.attributes, self.modules:
            if isinstance(cause := self.run.changes.checked(holder), Unknown):
                raise Unfollowed(cause)

    def find(self, name: str) -> Any:
        self.expect_intact()
        self.read_names.add(name)
        if self.run.is_tracing and name in self.late:
            return self.late[name]
        if name in self.attributes:
            return self.attributes[name]
        found = self.kind.member(name, self)
        return self.modules.get(name, MISSING) if found is MISSING else found

    def set(self, name: str, value: Any, is_child: bool = False) -> None:
        if not isinstance(name, str):
            raise Unfollowed(name if isinstance(name, Unknown) else "has a name that is no text")
        held = self.attributes.get(name)
        if isinstance(held, Parameter) and held.is_buffer and not self.run.is_tracing and value is not None:
            return  # it stays a buffer, whose values are the saved ones
        is_child = self.is_module and (is_child or name in self.modules or is_module(value))
        if self.is_saved and not self.run.is_tracing and (is_child or name in self.attributes):
            self.late[name] = Unknown("changes the model after it is saved", self.run.place)
        if is_child:
            self.attributes.pop(name, None)
            self.run.changes.write(self.modules, name, value, is_of_a_module=True)
        else:
            self.run.changes.write(self.attributes, name, value, self.is_module)
        self.set_at[name] = self.run.changes.tick()

    def walk(self, path: str = "") -> Iterator[tuple[str, Any]]:
        """It and each module inside it, by its dotted path. Some may be unknown."""
        yield path, self
        with self.run.nested():
            for name, child in self.modules.items():
                self.run.charge()
                inner = f"{path}.{name}".lstrip(".")
                yield from child.walk(inner) if isinstance(child, Instance) else [(inner, child)]


class Parameter:
    """A tensor whose values only the saved weights tell."""

    def __init__(
        self,
        shape: tuple[Any, ...] | None = None,
        *,
        is_buffer: bool = False,
        is_optional: bool = False,
        values: Any = None,
    ) -> None:
        self.shape, self.is_buffer = shape, is_buffer
        self.is_optional = is_optional  # the code does not settle whether the layer has it
        self.values: Any = Unknown("depends on trained weights") if values is None else values
        self.is_used = False


def is_module(value: Any) -> TypeGuard[Instance]:
    return isinstance(value, Instance) and value.is_module


def call(run: Run, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Nothing is callable here but the code's own definitions, and the functions in this package's tables."""
    if isinstance(callee, Class):
        return construct(run, callee, lambda made: call(run, made.find("__init__"), *arguments, **keywords))
    if isinstance(callee, Instance):
        callee = callee.find("__call__")
    if callable(callee):
        return callee(*arguments, **keywords)
    raise Unfollowed(callee if isinstance(callee, Unknown) else "calls something that is no function")


def construct(run: Run, kind: Class, initialise: Callable[[Instance], Any]) -> Instance:
    made = Instance(run, kind)
    if kind.place:
        kind.is_called = True
    run.constructors += made.is_module
    try:
        if isinstance(failure := initialise(made), Unknown):
            run.changes.spoil(made.attributes, failure)
    finally:
        run.constructors -= made.is_module
    made.made_at = run.changes.tick()
    if made.is_module:
        run.modules.append(made)
    return made

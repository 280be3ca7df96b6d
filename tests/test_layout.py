"""Imports point down the package's layers, never up."""

import ast
from graphlib import TopologicalSorter

from helpers import PROJECT

LAYERS = [
    {"__main__", "__init__"},
    {"cli"},
    {"report"},
    {"jobs", "loading"},
    {"binding"},
    {"tasks"},
    {"weights", "data"},
    {"model"},
    {"graph", "metrics", "scaling"},
    {"store"},
    {"files"},
    {"categories"},
    {"arrays", "errors", "facts", "parallel", "progress"},
]
DEPTH = {place: depth for depth, places in enumerate(LAYERS) for place in places}
ALONE_IN = {"click": "cli", "tqdm": "cli", "print": "cli", "requests": "store"}


def uses():
    """(place, dotted name) for each import and each call of `print`."""
    for path in (PROJECT / "mlp_eval").rglob("*.py"):
        place = path.relative_to(PROJECT / "mlp_eval").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((place, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((place, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Name) and node.id == "print":
                yield place, "print"


def test_imports_point_down():
    edges = {
        (place, name.split(".")[1])
        for place, name in uses()
        if name.startswith("mlp_eval.") and place != "__init__"
    }
    assert ("cli", "report") in edges
    assert not {(a, b) for a, b in edges if b not in (a, "__version__") and DEPTH[b] <= DEPTH[a]}


def test_libraries_stay_in_their_places():
    found = {(name.split(".")[0], place) for place, name in uses() if name.split(".")[0] in ALONE_IN}
    assert found == set(ALONE_IN.items()) - {("print", "cli")}


def test_no_modules_form_a_circle():
    trees = {
        ".".join(path.relative_to(PROJECT).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
        for path in (PROJECT / "mlp_eval").rglob("*.py")
    }
    imports = {
        module: {
            name
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            if name in trees
        }
        for module, tree in trees.items()
    }
    order = list(TopologicalSorter(imports).static_order())  # which raises CycleError, naming the circle
    assert order.index("mlp_eval.store.download") < order.index("mlp_eval.store.cache")

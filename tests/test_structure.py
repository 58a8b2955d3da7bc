"""The package's shape, read from its source. Imports inside functions count too."""

import ast
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# Each imports only from those after it.
LAYERS = [
    "__init__ __main__",
    "cli",
    "models heads evaluate",
    "recommender knowledge",
    "embedding",
    "corpus objectives",
    "graph",
    "training",
    "io",
    "schema",
    "table",
    "runtime",
    "kernels",
    "base",
    "version",
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer.split()}
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in ROOT.glob("neembed/**/*.py")
}


def imported_by(module, trees=TREES):
    for node in ast.walk(trees[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "import_extra")):
            yield from (first.value for first in node.args[:1] if isinstance(first, ast.Constant))


def is_in(name, *packages):
    return f"{name}.".startswith(tuple(f"{package}." for package in packages))


def package_of(name):
    """A name that neembed itself exports belongs to its `__init__`."""
    package = f"{name}.".split(".")[1]
    return package if any(is_in(module, f"neembed.{package}") for module in TREES) else "__init__"


IMPORTS = [(module, name) for module in TREES for name in imported_by(module)]
INTERNAL = [(module, name) for module, name in IMPORTS if is_in(name, "neembed")]


def test_every_package_has_a_layer():
    assert set(map(package_of, TREES)) == set(DEPTH)


def test_imports_point_down():
    crossing = [(module, name) for module, name in INTERNAL if package_of(module) != package_of(name)]
    assert [pair for pair in crossing if DEPTH[package_of(pair[0])] >= DEPTH[package_of(pair[1])]] == []


def test_only_the_runtime_knows_of_clusters():
    knowing = {module for module, name in IMPORTS if is_in(name, "distributed", "dask.distributed")}
    knowing |= {module for module, name in INTERNAL if is_in(name, "neembed.runtime.cluster")}
    assert set(map(package_of, knowing)) == {"runtime"}, sorted(knowing)


def test_building_a_graph_knows_no_reader():
    """That readers know nothing of building follows from the layers."""
    reading = {module for module, name in INTERNAL if package_of(module) == "graph" and is_in(name, "neembed.io")}
    assert reading <= {"neembed.graph.graph", "neembed.graph.relations", "neembed.graph.pairs"}


def test_kernels_use_only_the_sources_that_key_their_cache():
    assert {package_of(name) for module, name in INTERNAL if package_of(module) == "kernels"} == {"kernels"}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def file_of(name, trees):
    """The file that an imported name is taken from, if it is one of these."""
    while name and name not in trees and f"{name}.__init__" not in trees:
        name = name.rpartition(".")[0]
    return name if name in trees else f"{name}.__init__"


def circle_in(trees):
    imports = {module: {file_of(name, trees) for name in imported_by(module, trees)} for module in trees}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def names_defined_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def attributes_used_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
            yield from (name.value for name in node.args[1:2] if isinstance(name, ast.Constant))


def foreign_private_names(trees):
    """Those that a file imports from another package, or uses as an attribute that only other packages define."""
    owners, found = defaultdict(set), set()
    for module, tree in trees.items():
        for name in filter(is_private, names_defined_in(tree)):
            owners[name].add(module.split(".")[1])
    for module, tree in trees.items():
        package = module.split(".")[1]
        for name in imported_by(module, trees):
            is_foreign = is_in(name, "neembed") and not is_in(name, f"neembed.{package}")
            if is_foreign and any(map(is_private, name.split("."))):
                found.add((module, name))
        found |= {(module, name) for name in attributes_used_in(tree) if name in owners and package not in owners[name]}
    return sorted(found)


def test_no_files_import_each_other_in_a_circle():
    assert circle_in(TREES) == []


def test_no_package_uses_private_names_of_another():
    assert foreign_private_names(TREES) == []


def parsed(**sources):
    return {f"neembed.{name.replace('_', '.', 1)}": ast.parse(source) for name, source in sources.items()}


@pytest.mark.parametrize(
    "back",
    [
        "import neembed.a.one",
        "from neembed.a import one",
        "from neembed.a import f",
        "def g():\n    from .one import f",
        "if TYPE_CHECKING:\n    from neembed.a.one import f",
    ],
)
def test_a_circle_is_found(back):
    files = {
        "a___init__": "from .one import f",
        "a_one": "from neembed.a import two",
        "a_two": "import neembed.a.three",
    }
    assert circle_in(parsed(**files, a_three="import os")) == []
    assert "neembed.a.three" in circle_in(parsed(**files, a_three=back))


@pytest.mark.parametrize("use", ["from neembed.a.one import _LIMIT", "x._rows", "x._rows = 1", "getattr(x, '_fill')"])
def test_a_foreign_private_name_is_found(use):
    owner = "_LIMIT = 1\nclass A:\n    def _fill(self):\n        self._rows = 0"
    assert foreign_private_names(parsed(a_one=owner, a_two=use, b_one="x._replace()")) == []
    assert [module for module, _ in foreign_private_names(parsed(a_one=owner, b_one=use))] == ["neembed.b.one"]

"""The package's shape, read from its source. Imports inside functions count too."""

import ast
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each imports only from those after it.
LAYERS = [
    "__init__ __main__",
    "cli",
    "models heads evaluate",
    "recommender",
    "embedding",
    "training",
    "corpus",
    "graph",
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


def imported_by(module):
    for node in ast.walk(TREES[module]):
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

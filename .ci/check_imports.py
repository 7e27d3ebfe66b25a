"""Checks the source's imports: they are relative, follow the layers, and form no circle. One module imports z3.

Imports inside functions and under TYPE_CHECKING count like any other.
"""

import ast
import sys
from collections.abc import Container, Iterator
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

# In each of these packages, a part may import only those before it. Parts that are not listed are free.
LAYERS = {
    "shapegate": "solver guards frontends datasets app",
    "shapegate.solver": "terms algebra knowledge rewrite search incremental reduction",
    "shapegate.guards": "errors syntax minimizer verification contracts exports",
    "shapegate.guards.contracts": (
        "ties space specification file boxes usual values check contract builder summary questions"
    ),
    "shapegate.guards.verification": "checker search claims comparison checks",
    "shapegate.frontends.onnx": "symbolic frame node registry interpreter rules session reader",
    "shapegate.app": "errors server store gate api cli",
}


def modules_in(root: Path) -> dict[str, Path]:
    paths = [path for folder in LAYERS["shapegate"].split() for path in sorted((root / folder).rglob("*.py"))]
    places = [path.relative_to(root) for path in (*root.glob("__init__.py"), *paths)]
    return {".".join(["shapegate", *p.with_suffix("").parts]).removesuffix(".__init__"): p for p in places}


def imports_of(source: bytes, package: str, modules: Container[str]) -> Iterator[tuple[int, str, bool]]:
    """Each import's line, the module that it names, and whether it is relative."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            named = {name if (name := f"{module}.{alias.name}") in modules else module for alias in node.names}
            yield from ((node.lineno, name, node.level > 0) for name in sorted(named))


def goes_against_layers(importer: str, imported: str) -> bool:
    for package, listed in LAYERS.items():
        order = listed.split()
        own, other = (name.removeprefix(f"{package}.").partition(".")[0] for name in (importer, imported))
        if own in order and other in order and order.index(other) > order.index(own):
            return True
    return False


def packages_entered(importer: str, imported: str) -> list[str]:
    """Importing a module first runs the `__init__.py` of each package around it that the importer is not in."""
    parts = imported.split(".")
    around = [".".join(parts[:count]) for count in range(1, len(parts))]
    return [package for package in around if not f"{importer}.".startswith(f"{package}.")]


def faults(root: Path) -> Iterator[str]:
    modules = modules_in(root)
    needs: dict[str, list[str]] = {module: [] for module in modules}
    z3_users: set[str] = set()
    for module, place in modules.items():
        package = ".".join(["shapegate", *place.parent.parts])
        for line, name, relative in imports_of((root / place).read_bytes(), package, modules):
            top = name.partition(".")[0]
            if top == "z3":
                z3_users.add(str(place))
            elif top == "shapegate":
                needs[module] += [name, *packages_entered(module, name)]
                if not relative:
                    yield f"{place}:{line}: the import of {name} must be relative"
                if goes_against_layers(module, name):
                    yield f"{place}:{line}: the import of {name} goes against the order of the layers"
    if len(z3_users) > 1:
        yield f"only one module may import z3, but these do: {', '.join(sorted(z3_users))}"
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        yield f"a circle of imports: {' -> '.join(reversed(error.args[1]))}"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    print("\n".join(found) or "Imports are in order.")
    sys.exit(bool(found))

"""Checks that imports between the source folders are relative and point one way, and that one module imports z3."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

LAYERS = ["solver", "guards", "frontends", "datasets", "app"]  # each may import those before it


def imports_of(path: Path, package: str) -> Iterator[tuple[int, str, bool]]:
    """Each import's line, its absolute name, and whether it is relative."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((node.lineno, f"{module}.{alias.name}", node.level > 0) for alias in node.names)


def faults(root: Path) -> Iterator[str]:
    z3_users: set[str] = set()
    for rank, layer in enumerate(LAYERS):
        for path in sorted((root / layer).rglob("*.py")):
            place = path.relative_to(root)
            for line, name, relative in imports_of(path, ".".join(["shapegate", *place.parent.parts])):
                top, _, rest = name.partition(".")
                if top == "z3":
                    z3_users.add(str(place))
                elif top == "shapegate" and not relative:
                    yield f"{place}:{line}: the import of {name} must be relative"
                elif top == "shapegate" and rest.partition(".")[0] not in LAYERS[: rank + 1]:
                    yield f"{place}:{line}: {layer} may not import {name}"
    if len(z3_users) > 1:
        yield f"only one module may import z3, but these do: {', '.join(sorted(z3_users))}"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    print("\n".join(found) or "Imports are in order.")
    sys.exit(bool(found))

"""The check of imports refuses what it is there to refuse."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[1] / ".ci" / "check_imports.py"
TREE = {
    "solver/terms/term.py": "",
    "solver/search/repair.py": "from ..terms import term",
    "guards/one.py": "from ..solver.search import repair",
    "guards/two.py": "from . import one",
}


def check(root, changed):
    for name, text in (TREE | changed).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


def test_a_tree_in_order_passes(tmp_path):
    assert check(tmp_path, {}).returncode == 0


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"guards/one.py": "def late():\n    from .two import thing"}, "a circle of imports"),
        ({"guards/one.py": "if TYPE_CHECKING:\n    from . import two"}, "a circle of imports"),
        ({"solver/terms/other.py": "from ..search import repair"}, "other.py:1: the import of shapegate.solver.search"),
        ({"solver/other.py": "def late():\n    from ..guards import two"}, "against the order of the layers"),
        ({"guards/two.py": "import shapegate.guards.one"}, "must be relative"),
        ({"guards/one.py": "import z3", "guards/two.py": "from z3 import Int"}, "only one module may import z3"),
    ],
)
def test_a_fault_is_refused(tmp_path, changed, message):
    done = check(tmp_path, changed)
    assert done.returncode == 1 and message in done.stdout

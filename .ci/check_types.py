"""Runs where the package and pyright are installed: a user's program is checked against the package's annotations."""

import json
import subprocess
import sys
from pathlib import Path

RIGHT = """\
import shapegate

trace: shapegate.Trace = shapegate.parse("n % 8 == 0")
texts: list[str] = [guard.expr for guard in shapegate.minimize(trace).guards]
admitted: bool = shapegate.make_contract(trace).check({"n": 8}).admitted
version: str = shapegate.__version__
"""
MISTAKES = [
    "shapegate.minimize('trace.smt2')",
    "shapegate.make_contract(trace).check({'n': 8}).admited",
    "shapegate.minimise(trace)",
]

Path("right.py").write_text(RIGHT)
Path("wrong.py").write_text(RIGHT + "\n".join(MISTAKES))
command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, "right.py", "wrong.py"]
report = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
errors = [entry for entry in json.loads(report)["generalDiagnostics"] if entry["severity"] == "error"]
found = {(Path(entry["file"]).name, entry["range"]["start"]["line"]) for entry in errors}
if found != {("wrong.py", RIGHT.count("\n") + number) for number in range(len(MISTAKES))}:
    sys.exit(f"pyright must find each mistake and nothing else, but says:\n{report}")
print(f"pyright passes a right program, and finds the {len(MISTAKES)} mistakes in a wrong one.")

"""Runs in an environment that has only the wheel. The argument lists the source files that it must ship."""

import json
import subprocess
import sys
from importlib.metadata import files
from importlib.resources import files as resources
from pathlib import Path

shipped = {str(path) for path in files("shapegate") or ()}
missing = [name for name in Path(sys.argv[1]).read_text().splitlines() if f"shapegate/{name}" not in shipped]
if missing:
    sys.exit(f"the wheel lacks {', '.join(missing)}")

command = str(Path(sys.executable).with_name("shapegate"))
trace = str(resources("shapegate.datasets") / "resnet18.smt2")
result = json.loads(subprocess.check_output([command, "minimize", "--json", trace]))
guards, asserts = len(result["guards"]), result["stats"]["asserts"]
if not 0 < guards < asserts / 5:
    sys.exit(f"{asserts} assertions became {guards} guards")

# Without the extras, the servers must still have all that they import.
subprocess.check_call([sys.executable, "-c", "from shapegate.app.api import create_app; create_app().openapi()"])
print(f"The wheel ships {len(shipped)} files, and turns {asserts} assertions into {guards} guards.")

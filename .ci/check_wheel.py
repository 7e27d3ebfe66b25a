"""Runs in an environment that has the package without its extras. The argument lists all that it must ship."""

import json
import subprocess
import sys
from importlib.metadata import files
from importlib.resources import files as resources
from pathlib import Path

from shapegate.app.api import create_app
from shapegate.app.gate.application import Gate
from shapegate.app.settings import GateSettings, ServiceSettings

shipped = {str(path) for path in files("shapegate") or ()}
wanted = {f"shapegate/{name}" for name in Path(sys.argv[1]).read_text().splitlines()}
if missing := sorted(wanted - shipped):
    sys.exit(f"the wheel lacks {', '.join(missing)}")
# The repository's root is the package, so tests and docs could slip in. pip adds the metadata and the command.
if extra := sorted(name for name in shipped - wanted if ".dist-info/" not in name and not name.startswith("../")):
    sys.exit(f"the wheel must not ship {', '.join(extra)}")

command = str(Path(sys.executable).with_name("shapegate"))
trace = str(resources("shapegate.datasets") / "resnet18.smt2")
result = json.loads(subprocess.check_output([command, "minimize", "--json", trace]))
guards, asserts = len(result["guards"]), result["stats"]["asserts"]
if not 0 < guards < asserts / 5:
    sys.exit(f"{asserts} assertions became {guards} guards")

# The servers must have all that they import, and the registry its migrations.
Gate(GateSettings(upstream="127.0.0.1", shadow=True))
service = create_app(ServiceSettings.from_flags(database="contracts.db"))
service.openapi()
service.state.catalog.store.revision()
print(f"The package ships {len(shipped)} files, and turns {asserts} assertions into {guards} guards.")

"""A real Triton on loopback, from NVIDIA's wheel, which `make triton` installs.

The wheel has only the Python backend, so `triton_model.py` stands in for the onnxruntime one.
"""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from needs import missing
from servers import Server, free_port

INSTALLED = Path(sys.prefix, "triton")
_HOME = INSTALLED / "pytriton" / "tritonserver"
_MODEL = Path(__file__).with_name("triton_model.py")
_BACKEND = re.compile(r'^\s*(?:platform|backend)\s*:\s*"(?!ensemble").*"\s*$', re.MULTILINE)
_ARRIVAL = re.compile(
    r'HTTP request: \S+ \S+/infer"'
    r"|ModelInferHandler, rpc_ok=1, .* step START|StreamInferHandler, rpc_ok=1, .* step READ"
)


def add_model(repository, name, config, versions=None):
    """`config` is the text of a config.pbtxt, for any backend. `versions` maps numbers to the bytes of ONNX models.

    By default there is one version without a model, which answers with zeros.
    """
    folder = Path(repository, name)
    for number, model in (versions or {1: None}).items():
        add_version(folder, number, model)
    if "ensemble_scheduling" not in config:
        config = _BACKEND.sub("", config) + '\nbackend: "python"\ninstance_group [{ kind: KIND_CPU }]\n'
    (folder / "config.pbtxt").write_text(config)


def add_version(folder, number, model):
    (version := folder / str(number)).mkdir(parents=True, exist_ok=True)
    shutil.copy(_MODEL, version / "model.py")
    if model is not None:
        (version / "model.onnx").write_bytes(model)


def _launch(region):
    """The command and its environment. `region` names the backend's shared memory."""
    if not _HOME.exists():
        missing("Triton is not installed; run `make triton`")
    command = [_HOME / "bin" / "tritonserver", f"--backend-directory={_HOME / 'backends'}", "--allow-metrics=false"]
    return [*command, f"--backend-config=python,shm-region-prefix-name={region}"], {
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
        "PYTHONHOME": sys.base_prefix,
        # The backend needs the NumPy 1 that is installed beside it.
        "MODEL_PYTHONPATH": os.pathsep.join([str(INSTALLED), sysconfig.get_path("purelib")]),
    }


def _free_regions(region):
    for path in Path("/dev/shm").glob(f"{region}*"):
        path.unlink()


@contextmanager
def tritonserver_in(folder):
    """Writes a `tritonserver` there, which gives the repository `models` the stand-in backend and then serves it."""
    command, environment = _launch(region := f"shapegate{free_port()}_")
    (script := folder / "tritonserver").write_text(f"""#!/bin/sh
for version in models/*/*/; do cp {shlex.quote(str(_MODEL))} $version/model.py; done
sed -i 's/^backend: .*/backend: "python" instance_group [{{ kind: KIND_CPU }}]/' models/*/config.pbtxt
exec {shlex.join(["env", *map("=".join, environment.items()), *map(str, command)])} "$@"
""")
    script.chmod(0o755)
    try:
        yield
    finally:
        _free_regions(region)


class Triton(Server):
    """Serves every model of the repository that loads. `url` is for REST, and `grpc` is HOST:PORT."""

    def __init__(self, repository, *flags):
        self.grpc = f"127.0.0.1:{(port := free_port())}"
        self._region = f"shapegate{port}_"
        command, environment = _launch(self._region)
        super().__init__(
            *command,
            f"--model-repository={repository}",
            "--http-address=127.0.0.1",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={port}",
            "--exit-on-error=false",
            "--strict-readiness=false",
            *flags,
            ready="/v2/health/ready",
            port_flag="--http-port",
            **environment,
        )

    def kill(self):
        super().kill()
        _free_regions(self._region)

    def failures(self):
        """Why each model that is not served did not load."""
        index = self.http.post("/v2/repository/index").raise_for_status().json()
        return {entry["name"]: entry.get("reason", "see the log") for entry in index if entry.get("state") != "READY"}

    def arrivals(self):
        """How many inference requests have come, with `--log-verbose=1`. Its statistics lag behind its answers."""
        return len(_ARRIVAL.findall(self.log))

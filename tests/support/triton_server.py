"""A real Triton on loopback, from NVIDIA's wheel, which `make triton` installs.

The wheel has only the Python backend, so `triton_model.py` stands in for the onnxruntime one.
"""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from needs import missing
from servers import Server, free_port

INSTALLED = Path(sys.prefix, "triton")
_HOME = INSTALLED / "pytriton" / "tritonserver"
_BACKEND = re.compile(r'^\s*(?:platform|backend)\s*:\s*"(?!ensemble").*"\s*$', re.MULTILINE)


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
    shutil.copy(Path(__file__).with_name("triton_model.py"), version / "model.py")
    if model is not None:
        (version / "model.onnx").write_bytes(model)


class Triton(Server):
    """Serves every model of the repository that loads. `url` is for REST, and `grpc` is HOST:PORT."""

    def __init__(self, repository, *flags):
        if not _HOME.exists():
            missing("Triton is not installed; run `make triton`")
        self.grpc = f"127.0.0.1:{free_port()}"
        super().__init__(
            _HOME / "bin" / "tritonserver",
            f"--model-repository={repository}",
            f"--backend-directory={_HOME / 'backends'}",
            f"--backend-config=python,shm-region-prefix-name=shapegate{self.grpc[10:]}_",
            "--http-address=127.0.0.1",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={self.grpc[10:]}",
            "--allow-metrics=false",
            "--exit-on-error=false",
            "--strict-readiness=false",
            *flags,
            ready="/v2/health/ready",
            port_flag="--http-port",
            LD_LIBRARY_PATH=sysconfig.get_config_var("LIBDIR"),
            PYTHONHOME=sys.base_prefix,
            # The backend needs the NumPy 1 that is installed beside it.
            MODEL_PYTHONPATH=os.pathsep.join([str(INSTALLED), sysconfig.get_path("purelib")]),
        )

    def kill(self):
        super().kill()
        for region in Path("/dev/shm").glob(f"shapegate{self.grpc[10:]}_*"):
            region.unlink()

    def failures(self):
        """Why each model that is not served did not load."""
        index = self.http.post("/v2/repository/index").raise_for_status().json()
        return {entry["name"]: entry.get("reason", "see the log") for entry in index if entry.get("state") != "READY"}

    def requests(self, model):
        """How many requests have reached a model, as (those that ran, those that failed)."""
        versions = self.http.get(f"/v2/models/{model}/stats").raise_for_status().json()["model_stats"]
        return tuple(sum(each["inference_stats"][kind]["count"] for each in versions) for kind in ("success", "fail"))

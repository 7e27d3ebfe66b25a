import gc
import os
import sys
from typing import NamedTuple

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """The manual takes long, and would keep one worker busy when the others have finished."""
    items.sort(key=lambda item: item.path.name != "test_manual.py")


def pytest_runtest_setup():
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)


def pytest_collection_finish():
    """With torch and every test loaded, the collector's usual passes take much of the time."""
    gc.set_threshold(50_000, 20, 100)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """No test reads the user's settings, or writes to the user's registry."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SHAPEGATE_")]:
            patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture
def shapegate(capsys):
    """Runs the command in this process: `status, out, err = shapegate("minimize", path, "--json")`."""
    from shapegate.app.cli import main

    def run(*arguments):
        thresholds = gc.get_threshold()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        return Outcome(int(stop.value.code or 0), *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """An HTTP client of the service, which runs in this process."""
    from fastapi.testclient import TestClient

    from shapegate.app.api import create_app
    from shapegate.app.settings import ServiceSettings

    settings = ServiceSettings(database=str(tmp_path_factory.mktemp("registry") / "contracts.db"))
    with TestClient(create_app(settings)) as client:
        yield client

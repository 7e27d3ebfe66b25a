"""Requests generated from the OpenAPI description, to a real server. docs/operations.md has the longer run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from needs import need_program
from servers import service

from shapegate.app.api.contracts import EXAMPLE_TRACE


@pytest.mark.slow
def test_no_request_gets_a_500(tmp_path):
    schemathesis = need_program("schemathesis", Path(sys.executable).parent)
    options = "--checks not_a_server_error --phases examples,fuzzing --max-examples 2 --seed 1 --no-color"
    with service("--database", tmp_path / "db", "--job-seconds", 5) as server:
        server.http.put("/v1/contracts/example", content=json.dumps(EXAMPLE_TRACE)).raise_for_status()
        command = [schemathesis, "run", f"{server.url}/openapi.json", *options.split()]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        operations = sum(map(len, server.http.get("/openapi.json").json()["paths"].values()))
        assert run.returncode == 0, run.stdout + run.stderr + server.log
    assert f"Tested: {operations}\n" in run.stdout

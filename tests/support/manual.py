"""Runs a page of the manual from top to bottom, as a reader would.

A fence with `title="NAME"` is saved as that file. A `python` fence is run. In a `console` fence, each `$ ` line is a
command, and the lines after it are its output, where `...` stands for anything. A command that ends in `&` is a server.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from servers import free_port

_FENCE = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_PORT = re.compile(r"\b(?:80[08]0|[89]001)\b")


def matches(expected, printed):
    pattern = "(?s:.*)".join(map(re.escape, re.split(r"\.\.\.\n?", expected)))
    return re.fullmatch(pattern, printed if printed.endswith("\n") or not printed else printed + "\n")


def follow(page, folder):
    """The number of commands and programs that were run."""
    ports = {port: str(free_port()) for port in ("8000", "8080", "8001", "9001")}
    text = _PORT.sub(lambda port: ports[port[0]], page.read_text())
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True, "stderr": subprocess.STDOUT}
    steps, program = 0, {"__name__": "manual"}
    with ExitStack() as servers:
        for language, title, body in _FENCE.findall(text):
            if title:
                (folder / title).write_text(body)
            elif language == "python":
                exec(body, program)
                steps += 1
            for command, expected in _COMMAND.findall(body) if language == "console" else ():
                if command.endswith(" &"):
                    server = subprocess.Popen(command[:-2], shell=True, start_new_session=True, **options)
                    servers.callback(server.wait)
                    servers.callback(os.killpg, server.pid, signal.SIGKILL)
                else:
                    printed = subprocess.run(command, shell=True, stdout=subprocess.PIPE, **options).stdout
                    assert matches(expected, printed), f"$ {command}\n{printed}"
                steps += 1
    return steps

"""Puts a server on loopback under load with wrk or h2load, and reads its CPU time and memory. Linux only."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil

_REPORT = """
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%d, %f, %d, %d, %f]", summary.requests, summary.duration / 1e6, e.status,
    e.connect + e.read + e.write + e.timeout, latency:percentile(99) / 1e3))
end
"""


class Load(NamedTuple):
    requests: int
    seconds: float
    not_ok: int  # answers with a status of 400 or more
    socket_errors: int
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def wrk(url: str, body: bytes, seconds: int, connections: int, headers: dict[str, str], script: str = "") -> Load:
    """Posts `body` over and over. `script` is more Lua, such as a `request` function that varies it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        lua = f'wrk.method = "POST"\nwrk.body = io.open("body", "rb"):read("*a")\n{_REPORT}{script}'
        Path(folder, "load.lua").write_text(lua)
        flags = [f"--header={name}: {value}" for name, value in headers.items()]
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-sload.lua", *flags, url]
        return Load(*json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1]))


def h2load(url: str, message: bytes, seconds: int, connections: int) -> int:
    """Makes one gRPC call over and over, and returns how often. It does not look at their status."""
    with tempfile.NamedTemporaryFile() as body:
        Path(body.name).write_bytes(b"\0" + len(message).to_bytes(4, "big") + message)
        flags = [
            f"-c{connections}",
            f"-D{seconds}",
            f"-d{body.name}",
            "-Hcontent-type: application/grpc",
            "-Hte: trailers",
        ]
        report = subprocess.check_output(["h2load", *flags, url], text=True)
    [(succeeded, failed)] = re.findall(r"(\d+) succeeded, (\d+) failed", report)
    if int(failed):
        raise RuntimeError(report)
    return int(succeeded)


def cpu_seconds(pid: int) -> float:
    """With that of its running children, such as nginx's worker."""
    process = psutil.Process(pid)
    return sum(sum(member.cpu_times()[:2]) for member in (process, *process.children()))


def memory_mb(pid: int, peak: bool = False) -> float:
    [size] = re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(size) / 1024

"""Measures the registry's check route and the gate on loopback: speed, overload and memory.

Needs Linux, wrk and the extras `dev` and `judges`. It exits with 1 if a target is missed.
"""

import argparse
import gzip
import http.client
import json
import math
import sys
import tempfile
import threading
import time
import timeit
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import orjson
from loads import Load, cpu_seconds, memory_mb, wrk
from measuring import print_table

from shapegate.app.gate.admission import Admission
from shapegate.app.gate.guard import Guard
from shapegate.app.gate.protocol import read_inputs
from shapegate.datasets import example_path
from shapegate.frontends import parse
from shapegate.guards.contracts import make_contract

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from served_contracts import binary_request
from servers import Server, eventually, gate, metric, service

PLAIN = [sys.executable, Path(__file__).with_name("plain_servers.py")]
CHECK, INFER = "/v1/contracts/image/check", "/v2/models/image/infer"
IMAGE = (1, 3, 224, 224)
TRACE = {
    "inputs": {"x": {"dtype": "float32", "shape": ["b", 3, "h", "w"]}},
    "asserts": ["1 <= b <= 64", "h >= 32", "w >= 32", "h % 16 == 0", "w % 16 == 0"],
    "outputs": {"y": ["b", 21, "h // 4", "w // 4"]},
}
CONTRACT = make_contract(parse(json.dumps(TRACE)))

# One request in ten is refused, and hardly any shape comes twice, so that a cache or a label that grew would show.
VARIED = """
local count = 0
function request()
  count = count + 1
  local height = 16 * math.random(2, 100000) + (count % 10 == 0 and 5 or 0)
  local body = wrk.body:gsub("HEIGHT", height):gsub("BYTES", string.format("%d", 3 * 32 * 4 * height))
  return wrk.format(nil, nil, nil, body)
end
"""


class Options(NamedTuple):
    folder: Path
    seconds: int
    rounds: int

    def registry(self, stack: ExitStack, *flags: object) -> Server:
        server = stack.enter_context(service("--database", self.folder / "contracts.db", *flags))
        server.http.put("/v1/contracts/image", content=CONTRACT.to_text()).raise_for_status()
        return server

    def gate(self, stack: ExitStack, upstream: Server, *flags: object) -> Server:
        CONTRACT.save(self.folder / "image.json")
        return stack.enter_context(gate(upstream.url, "--contract", f"image={self.folder / 'image.json'}", *flags))


class Contender(NamedTuple):
    server: Server
    path: str
    body: bytes
    headers: dict[str, str]


def check_body(*shape: object) -> bytes:
    return json.dumps({"inputs": {"x": {"shape": shape, "dtype": "float32"}}}).encode()


def race(title: str, contenders: dict[str, Contender], connections: int, options: Options) -> list[float]:
    """Each one's share of the first one's rate. They take turns, so that a slow spell of the machine hits all."""
    runs: dict[str, list[tuple[Load, float]]] = {name: [] for name in contenders}
    for _ in range(options.rounds):
        for name, (server, path, body, headers) in contenders.items():
            before = cpu_seconds(server.process.pid)
            load = wrk(server.url + path, body, options.seconds, connections, headers)
            if load.not_ok or load.socket_errors:
                sys.exit(f"{name} failed requests: {load}")
            runs[name].append((load, (cpu_seconds(server.process.pid) - before) / load.requests * 1e6))
    rates = [median(load.rate for load, _ in own) for own in runs.values()]
    rows = [
        (name, rate, f"{rate / rates[0]:.0%}", median(cpu for _, cpu in own), median(load.p99_ms for load, _ in own))
        for (name, own), rate in zip(runs.items(), rates, strict=True)
    ]
    print_table(title, ["", "Requests/s", "Of the first", "CPU µs a request", "p99 ms"], rows)
    return [rate / rates[0] for rate in rates]


def check_route(stack: ExitStack, options: Options) -> bool:
    idle, registry = stack.enter_context(Server(*PLAIN, "fastapi")), options.registry(stack)
    contenders = {
        "A do-nothing FastAPI route": Contender(idle, "/nothing", check_body(*IMAGE), {}),
        "Check, admitted": Contender(registry, CHECK, check_body(*IMAGE), {}),
        "Check, refused, with the nearest shape": Contender(registry, CHECK, check_body(1, 3, 250, 224), {}),
    }
    return race("The check route", contenders, 32, options)[1] >= 0.70


def json_bodies(stack: ExitStack, options: Options) -> bool:
    admission, guard = Admission({}, shadow=False, allow_unknown=False, allow_shared_memory=False), Guard(CONTRACT)
    image = np.random.default_rng(0).random(IMAGE, np.float32)
    rows = []
    for layout, data, separators in (
        ("Flat", image.ravel(), (",", ":")),
        ("Flat, with spaces", image.ravel(), None),
        ("Nested", image, (",", ":")),
    ):
        entry = {"name": "x", "shape": IMAGE, "datatype": "FP32", "data": data.tolist()}
        body = json.dumps({"inputs": [entry]}, separators=separators).encode()
        read = partial(read_inputs, {}, body, len(body), guard.raw_inputs, exact_kinds=True)
        works = partial(admission.check_here, "image", guard, read), partial(orjson.loads, body)
        ours, theirs = (min(timeit.repeat(work, timer=time.process_time, number=1, repeat=40)) for work in works)
        rows.append((layout, len(body) / 1e6, ours * 1e3, theirs * 1e3, ours / theirs))
    print_table("A JSON image", ["Data", "MB", "Check, ms", "orjson.loads, ms", "Ratio"], rows)
    return all(row[-1] <= 1 for row in rows)


def busy_workers(stack: ExitStack, options: Options) -> bool:
    registry = options.registry(stack, "--jobs", 2, "--queue", 2)
    trace, stop = example_path("resnet18.smt2").read_bytes(), threading.Event()

    def keep_minimizing() -> Counter[int]:
        statuses: Counter[int] = Counter()
        while not stop.wait(0.05):
            statuses[registry.http.post("/v1/minimize", content=trace).status_code] += 1
        return statuses

    checks = partial(wrk, registry.url + CHECK, check_body(*IMAGE), options.seconds * 2, 32, {})
    alone = checks()
    with ThreadPoolExecutor(6) as pool:
        clients = [pool.submit(keep_minimizing) for _ in range(6)]
        try:
            eventually(lambda: metric(registry, "shapegate_jobs_pending") == 4, seconds=60)
            busy = checks()
        finally:
            stop.set()
    jobs = sum((client.result() for client in clients), Counter())
    rows = [
        (name, load.rate, load.p99_ms, load.not_ok + load.socket_errors)
        for name, load in (("Idle", alone), (f"Full: {jobs[200]} jobs done, {jobs[503]} refused with 503", busy))
    ]
    print_table("Checks while jobs fill the workers", ["Workers", "Checks/s", "p99 ms", "Errors"], rows)
    return rows[1][-1] == 0 and jobs.keys() == {200, 503}


def many_requests(stack: ExitStack, options: Options) -> bool:
    # Shared memory lets a small request name a large tensor.
    region = {"shared_memory_region": "r", "shared_memory_byte_size": "BYTES"}
    entry = {"name": "x", "shape": [1, 3, "HEIGHT", 32], "datatype": "FP32", "parameters": region}
    front = options.gate(stack, stack.enter_context(Server(*PLAIN, "model")))
    rows = []
    for name, server, path, template in (
        ("The registry", options.registry(stack), CHECK, check_body(1, 3, "HEIGHT", 32)),
        ("The gate", front, INFER, json.dumps({"inputs": [entry]}).encode()),
    ):
        body = template.replace(b'"HEIGHT"', b"HEIGHT").replace(b'"BYTES"', b"BYTES")
        sizes, sent = [], 0
        for goal in (10_000, 60_000, 110_000):
            while sent < goal:
                sent += wrk(server.url + path, body, 1, 32, {}, f"math.randomseed({sent}){VARIED}").requests
            sizes.append(memory_mb(server.process.pid))
        refused = metric(server, "shapegate_verdicts_total", model="image", verdict="refused")
        rows.append((name, sent, f"{refused / sent:.0%}", *(f"{size:.1f}" for size in sizes), sizes[-1] - sizes[0]))
    columns = ["", "Requests", "Refused", "MB after 10,000", "After 60,000", "After 110,000", "Growth"]
    print_table("Memory over many requests", columns, rows)
    return all(row[-1] < 5 for row in rows)


def large_requests(stack: ExitStack, options: Options) -> bool:
    def post(server: Server, path: str, body: bytes, headers: dict[str, str]) -> int:
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        try:
            connection.request("POST", path, body, headers)
            return connection.getresponse().status
        finally:
            connection.close()

    upstream, clients = stack.enter_context(Server(*PLAIN, "model")), 100
    batch, headers = binary_request(64, *IMAGE[1:])
    zeros = batch[: -4 * 64 * math.prod(IMAGE)].ljust(len(batch), b"\0")
    squeezed = gzip.compress(zeros), headers | {"Content-Encoding": "gzip"}
    padded_trace = json.dumps(TRACE).encode().ljust(len(batch))
    rows = []
    for name, server, request in (
        ("The gate, binary", options.gate(stack, upstream), (INFER, batch, headers)),
        ("The gate, gzip", options.gate(stack, upstream), (INFER, *squeezed)),
        ("The service, /v1/minimize", options.registry(stack), ("/v1/minimize", padded_trace, {})),
    ):
        before = memory_mb(server.process.pid)
        with ThreadPoolExecutor(clients) as pool:
            answers = [pool.submit(post, server, *request) for _ in range(clients)]
        statuses = Counter(answer.result() for answer in answers)
        told = ", ".join(f"{count} x {status}" for status, count in sorted(statuses.items()))
        rows.append((name, told, before, memory_mb(server.process.pid, peak=True)))
        server.kill()
    title = f"Memory under {clients} requests of {len(batch) / 2**20:.0f} MB at once"
    print_table(title, ["", "Answers", "MB before", "Peak MB"], rows)
    return all(row[-1] < 1024 for row in rows)


PARTS: dict[str, Callable[[ExitStack, Options], bool]] = {
    part.__name__: part for part in (check_route, json_bodies, busy_workers, many_requests, large_requests)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part alone; repeatable")
    parser.add_argument("--seconds", type=int, default=2, help="the length of one wrk run")
    parser.add_argument("--rounds", type=int, default=5, help="wrk runs for each figure, of which the median counts")
    arguments = parser.parse_args()
    missed = []
    for name in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            if not PARTS[name](stack, Options(Path(folder), arguments.seconds, arguments.rounds)):
                missed.append(name)
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()

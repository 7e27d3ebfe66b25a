"""Measures the gate beside nginx, over REST and gRPC: CPU time a request, and memory under large gRPC messages.

Needs Linux, wrk, h2load, nginx and the extras `dev`, `grpc` and `judges`. It exits with 1 if a cost is past its limit.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import grpc
from loads import Load, cpu_seconds, h2load, memory_mb, wrk
from measuring import print_table
from tritonclient.grpc.service_pb2 import ModelInferRequest

from shapegate.frontends import parse
from shapegate.guards.contracts import make_contract

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from served_contracts import binary_request
from servers import Server, free_port, gate, metric

PLAIN = [sys.executable, Path(__file__).with_name("plain_servers.py")]
INFER, METHOD = "/v2/models/image/infer", "/inference.GRPCInferenceService/ModelInfer"
STREAM = METHOD.replace("ModelInfer", "ModelStreamInfer")
TRACE = {
    "inputs": {"x": {"dtype": "float32", "shape": ["b", 3, "h", "w"]}},
    "asserts": ["1 <= b <= 64", "h >= 4", "w >= 4", "h % 4 == 0", "w % 4 == 0"],
}
SMALL, LARGE = ((1, 3, 4, 8), (1, 3, 5, 7)), ((1, 3, 224, 224), (1, 3, 225, 223))  # valid, and not
CASES = [
    ("REST, binary", "0.5 KB", SMALL),
    ("REST, JSON", "0.5 KB", SMALL),
    ("REST, binary", "600 KB", LARGE),
    ("gRPC", "0.5 KB", SMALL),
    ("gRPC", "600 KB", LARGE),
    ("REST, binary", "0.5 KB, each refused shape new", (SMALL[0], ())),
]
MOST_OF_NGINX = {SMALL[0]: 6, LARGE[0]: 2.5}
MOST_OF_AN_ADMISSION = 3
CONNECTIONS = 16
# No shape comes twice, so no refusal is remembered. Shared memory lets a small request name a large tensor.
NEW_SHAPES = """
local height = 4 * math.random(1, 1000000000) + 1
function request()
  height = height + 4
  local body = wrk.body:gsub('"HEIGHT"', string.format("%d", height)):gsub('"SIZE"', string.format("%d", 84 * height))
  return wrk.format(nil, nil, nil, body)
end
"""


class Proxy(NamedTuple):
    server: Server
    grpc: str


def message(*shape: int) -> bytes:
    entry = {"name": "x", "datatype": "FP32", "shape": shape}
    request = ModelInferRequest(model_name="image", inputs=[entry], raw_input_contents=[bytes(4 * math.prod(shape))])
    return request.SerializeToString()


def started(stack: ExitStack, folder: Path) -> tuple[Proxy, Callable[[], Proxy]]:
    """nginx, and what starts a gate, in front of one server that runs nothing."""
    inner = free_port()
    upstream = stack.enter_context(Server(*PLAIN, "model", "--grpc-port", inner))
    make_contract(parse(json.dumps(TRACE))).save(folder / "image.json")

    def start(server: Callable[..., Server]) -> Proxy:
        flags = "--grpc-upstream", f"127.0.0.1:{inner}", "--grpc-port", (port := free_port())
        return Proxy(stack.enter_context(server(*flags)), f"127.0.0.1:{port}")

    nginx = partial(Server, *PLAIN, "nginx", "--upstream", f"127.0.0.1:{upstream.port}", "--folder", folder)
    return start(nginx), partial(start, partial(gate, upstream.url, "--contract", f"image={folder / 'image.json'}"))


def posted(server: Server, shape: tuple[int, ...], seconds: int, is_json: bool) -> Load:
    """An empty `shape` stands for a new invalid one each time."""
    if shape and is_json:
        entry = {"name": "x", "shape": shape, "datatype": "FP32", "data": [0.5] * math.prod(shape)}
        return wrk(server.url + INFER, json.dumps({"inputs": [entry]}).encode(), seconds, CONNECTIONS, {})
    if shape:
        body, headers = binary_request(*shape)
        return wrk(server.url + INFER, body, seconds, CONNECTIONS, headers)
    region = {"shared_memory_region": "r" * 350, "shared_memory_byte_size": "SIZE"}
    body = json.dumps(
        {"inputs": [{"name": "x", "shape": [1, 3, "HEIGHT", 7], "datatype": "FP32", "parameters": region}]}
    )
    script = f"math.randomseed({time.time_ns() % 2**31}){NEW_SHAPES}"
    return wrk(server.url + INFER, body.encode(), seconds, CONNECTIONS, {}, script)


def cpu_a_request(proxy: Proxy, protocol: str, shape: tuple[int, ...], seconds: int, verdict: str | None) -> float:
    """In microseconds. The gate's own count must show that it gave each request the `verdict`."""
    server = proxy.server
    counted = partial(metric, server, "shapegate_verdicts_total", model="image", verdict=verdict)
    count, before = verdict and counted(), cpu_seconds(server.process.pid)
    if protocol != "gRPC":
        load = posted(server, shape, seconds, is_json=protocol == "REST, JSON")
        if load.socket_errors or load.not_ok != (load.requests if verdict == "refused" else 0):
            sys.exit(f"requests failed: {load}")
        requests = load.requests
    else:
        requests = h2load(f"http://{proxy.grpc}{METHOD}", message(*shape), seconds, CONNECTIONS)
    spent = cpu_seconds(server.process.pid) - before
    if verdict and (counted() - count < requests or "gave no answer" in server.log):
        sys.exit(f"not every request was {verdict}")
    return spent / requests * 1e6


def costs(nginx: Proxy, front: Proxy, protocols: list[str], seconds: int, rounds: int) -> bool:
    rows, is_met = [], True
    for protocol, size, (valid, invalid) in CASES:
        if protocol.partition(",")[0] in protocols:
            runs = (nginx, valid, None), (front, valid, "admitted"), (front, invalid, "refused")
            spent = [
                [cpu_a_request(proxy, protocol, shape, seconds, verdict) for proxy, shape, verdict in runs]
                for _ in range(rounds)
            ]
            plain, admitted, refused = map(median, zip(*spent, strict=True))
            rows.append((f"{protocol}, {size}", plain, admitted, admitted / plain, refused, refused / admitted))
            is_met &= refused <= MOST_OF_AN_ADMISSION * admitted
            is_met &= protocol == "gRPC" or admitted <= MOST_OF_NGINX[valid] * plain
    print_table("CPU µs a request", ["", "nginx", "Admitted", "Times nginx", "Refused", "Times admitted"], rows)
    return is_met


def large_messages(start: Callable[[], Proxy], clients: int) -> bool:
    large, rows = message(64, 3, 224, 224), []

    def call(is_stream: bool, channel: grpc.Channel) -> str:
        try:
            if not is_stream:
                channel.unary_unary(METHOD)(large)
            elif list(channel.stream_stream(STREAM)(iter([large]))) != [b""]:
                return "an error"
        except grpc.RpcError as error:
            return error.code().name
        return "OK"

    for name, own_connection, is_stream, compression in (
        ("On one connection", 0, False, None),
        ("Each on its own", 1, False, None),
        ("Each in a stream", 1, True, None),
        ("Zeros in gzip", 1, False, grpc.Compression.Gzip),
    ):
        server, address = start()
        before, options = memory_mb(server.process.pid), [("grpc.use_local_subchannel_pool", own_connection)]
        with ThreadPoolExecutor(clients) as pool, ExitStack() as stack:
            channels = [
                stack.enter_context(grpc.insecure_channel(address, options, compression)) for _ in range(clients)
            ]
            answers = Counter(pool.map(partial(call, is_stream), channels))
            told = ", ".join(f"{count} x {code}" for code, count in answers.items())
        rows.append((name, told, before, memory_mb(server.process.pid, peak=True)))
        server.kill()
    title = f"Memory under {clients} gRPC calls of {len(large) / 2**20:.0f} MB at once"
    print_table(title, ["", "Answers", "MB before", "Peak MB"], rows)
    return all(row[-1] < 1024 for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["REST", "gRPC", "memory"], action="append", help="run this part alone")
    parser.add_argument("--seconds", type=int, default=2, help="the length of one run")
    parser.add_argument("--rounds", type=int, default=5, help="runs for each figure, of which the median counts")
    parser.add_argument("--clients", type=int, default=50, help="of large messages")
    options = parser.parse_args()
    parts, is_met = options.only or ["REST", "gRPC", "memory"], True
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        nginx, start = started(stack, Path(folder))
        if protocols := [part for part in parts if part != "memory"]:
            is_met &= costs(nginx, start(), protocols, options.seconds, options.rounds)
        if "memory" in parts:
            is_met &= large_messages(start, options.clients)
    print("Every cost is within its limit." if is_met else "A cost is past its limit.")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()

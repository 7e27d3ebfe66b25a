"""The servers that the service and the gate are measured beside: a bare FastAPI route, a model server, and nginx."""

import argparse
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

NGINX = """
daemon off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off; client_max_body_size 64m; client_body_buffer_size 1m; keepalive_requests 1000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream model { server %s; keepalive 64; }
  server {
    listen 127.0.0.1:%d;
    location / { proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection ""; }
  }
  upstream rpc { server %s; keepalive 64; }
  server {
    listen 127.0.0.1:%d http2;
    location / { grpc_pass grpc://rpc; }
  }
}
"""

idle = FastAPI()


@idle.post("/nothing")
@idle.get("/healthz")
async def nothing():  # noqa: ANN201 (FastAPI would validate the answer against an annotation)
    return {}


async def model(scope: Scope, receive: Receive, send: Send) -> None:
    """The cheapest model server: it reads a request, and runs nothing."""
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]})
    await send({"type": "http.response.body", "body": b"{}"})


@contextmanager
def grpc_model(port: int) -> Iterator[None]:
    """The same over gRPC."""
    import grpc

    methods = {
        "ModelInfer": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
        "ModelStreamInfer": grpc.stream_stream_rpc_method_handler(lambda messages, _: (b"" for _ in messages)),
    }
    handler = grpc.method_handlers_generic_handler("inference.GRPCInferenceService", methods)
    server = grpc.server(ThreadPoolExecutor(256), [handler], options=[("grpc.max_receive_message_length", -1)])
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    yield
    server.stop(0)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["fastapi", "model", "nginx"])
    parser.add_argument("--upstream", help="for nginx: HOST:PORT")
    parser.add_argument("--grpc-upstream", help="for nginx: HOST:PORT")
    parser.add_argument("--grpc-port", type=int)
    parser.add_argument("--folder", type=Path, help="for nginx's files")
    parser.add_argument("--port", type=int, required=True)
    options = parser.parse_args()
    if options.kind == "nginx":
        addresses = options.upstream, options.port, options.grpc_upstream, options.grpc_port
        (options.folder / "nginx.conf").write_text(NGINX % addresses)
        search = {"PATH": os.environ["PATH"] + ":/usr/sbin"}
        os.execvpe("nginx", ["nginx", "-p", options.folder, "-c", "nginx.conf", "-e", "stderr"], search)
    quiet = {"access_log": False, "server_header": False, "date_header": False, "proxy_headers": False}
    app = idle if options.kind == "fastapi" else model
    with grpc_model(options.grpc_port) if options.grpc_port else nullcontext():
        uvicorn.run(app, host="127.0.0.1", port=options.port, lifespan="off", timeout_keep_alive=75, **quiet)  # type: ignore


if __name__ == "__main__":
    main()

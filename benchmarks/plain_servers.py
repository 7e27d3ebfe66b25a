"""The servers that the service and the gate are measured beside: a bare FastAPI route, a model server, and nginx."""

import argparse
import os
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


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["fastapi", "model", "nginx"])
    parser.add_argument("--upstream", help="for nginx: HOST:PORT")
    parser.add_argument("--folder", type=Path, help="for nginx's files")
    parser.add_argument("--port", type=int, required=True)
    options = parser.parse_args()
    if options.kind == "nginx":
        (options.folder / "nginx.conf").write_text(NGINX % (options.upstream, options.port))
        search = {"PATH": os.environ["PATH"] + ":/usr/sbin"}
        os.execvpe("nginx", ["nginx", "-p", options.folder, "-c", "nginx.conf", "-e", "stderr"], search)
    quiet = {"access_log": False, "server_header": False, "date_header": False, "proxy_headers": False}
    app = idle if options.kind == "fastapi" else model
    uvicorn.run(app, host="127.0.0.1", port=options.port, lifespan="off", timeout_keep_alive=75, **quiet)  # type: ignore


if __name__ == "__main__":
    main()

"""Runs the service or the gate under uvicorn."""

import logging.config
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import uvicorn
from uvicorn.importer import import_from_string

from ..errors import UnavailableError
from ..memory import restore_collector
from ..settings import ServerSettings
from .connections import Connection
from .logs import log_config
from .orphans import end_with_parent

# Longer than load balancers keep an idle connection (60 s is common), so that none closes under a request.
_IDLE_SECONDS = 75
_FACTORY_VARIABLE = "_SHAPEGATE_FACTORY"


def run(create_app: Callable[..., Any], settings: ServerSettings) -> None:
    """`create_app` takes the settings, or else reads them from the environment."""
    logging.config.dictConfig(log_config(settings.log_level))
    app = create_app(settings)  # so that a mistake is reported once, before any process starts
    _tune_interpreter()
    options: dict[str, Any] = {
        "host": settings.host,
        "port": settings.port,
        "log_config": log_config(settings.log_level),
        "access_log": settings.log_level == "debug",
        "timeout_graceful_shutdown": settings.shutdown_seconds,
        "timeout_keep_alive": _IDLE_SECONDS,
        "lifespan": "on",
        "http": partial(Connection, seconds=settings.body_seconds),
        "ws": "none",
        "proxy_headers": False,
        "server_header": False,
        "date_header": False,  # the gate passes on the model server's own
    }
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn raises it again after a graceful shutdown
    try:
        if settings.workers == 1:
            uvicorn.run(app, **options)
            return
        with tempfile.TemporaryDirectory(prefix="shapegate-metrics-") as folder:
            os.environ.update(settings.as_environment(), PROMETHEUS_MULTIPROC_DIR=folder)
            os.environ[_FACTORY_VARIABLE] = f"{create_app.__module__}:{create_app.__name__}"
            uvicorn.run(f"{__name__}:_app_of_a_worker", factory=True, workers=settings.workers, **options)
    except SystemExit as stop:
        if stop.code:
            raise UnavailableError(f"cannot serve on {settings.host}:{settings.port}; the log says why") from None


def _app_of_a_worker() -> Any:
    end_with_parent()
    app = import_from_string(os.environ[_FACTORY_VARIABLE])()
    _tune_interpreter()
    return app


def _tune_interpreter() -> None:
    restore_collector()
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # no line shows these
    logging._srcfile = None  # nor its source; this is the switch that logging's manual gives
    sys.setswitchinterval(0.001)  # beside a busy thread, the event loop waits this long after each system call

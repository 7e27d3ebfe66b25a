import asyncio
import os
import time

import pytest

from shapegate.app.api.workers import Workers
from shapegate.app.errors import UnavailableError
from shapegate.app.settings import ServiceSettings
from shapegate.frontends import parse
from shapegate.guards import InputError, LimitError


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        ((time.sleep, 30), LimitError, "limit of 1 seconds"),
        ((bytearray, 1 << 30), LimitError, "limit of 500 MB"),
        ((os._exit, 9), UnavailableError, "worker process died"),
        ((parse, "n > 1\nn >"), InputError, "line 2, column"),
    ],
)
def test_a_failed_job_is_an_error_for_that_job_alone(job, error, message):
    async def scenario():
        settings = ServiceSettings(jobs=1, job_seconds=1 if job[0] is time.sleep else 60, job_memory_mb=500)
        workers = Workers(settings)
        with pytest.raises(error, match=message):
            await workers.run(*job)
        settings.job_seconds = 60  # on a busy machine, even this job may need more than a second
        assert await workers.run(os.getpid) != os.getpid()
        assert workers.pending == 0

    asyncio.run(scenario())


def test_a_full_queue_refuses_at_once():
    async def scenario():
        workers = Workers(ServiceSettings(jobs=1, queue=1))
        accepted = [asyncio.create_task(workers.run(time.sleep, 0.2)) for _ in range(2)]
        await asyncio.sleep(0)
        with pytest.raises(UnavailableError, match="queue is full"):
            await workers.run(os.getpid)
        assert not any(task.done() for task in accepted)
        assert await asyncio.gather(*accepted) == [None, None]

    asyncio.run(scenario())

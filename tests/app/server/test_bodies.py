import asyncio

import pytest

from shapegate.app.errors import MEGABYTE
from shapegate.app.server.bodies import BodyBudget

CHUNK = bytes(MEGABYTE // 8)


async def read_all(scope, receive, send):
    while (await receive())["more_body"]:
        pass


def upload(budget, megabytes, stalls=False, declared=True):
    remaining = int(megabytes * 8)

    async def receive():
        nonlocal remaining
        remaining -= 1
        await (asyncio.Event().wait() if stalls and not remaining else asyncio.sleep(0))
        return {"body": CHUNK, "more_body": remaining > 0}

    headers = [(b"content-length", b"%d" % (remaining * len(CHUNK)))] * declared
    return asyncio.create_task(budget({"type": "http", "headers": headers}, receive, None))


async def settle():
    for _ in range(3000):
        await asyncio.sleep(0)


@pytest.mark.parametrize("declared", [True, False])
def test_small_requests_pass_uploads_that_stall(declared):
    async def scenario():
        budget = BodyBudget(read_all, 256 * MEGABYTE, 60)
        stalled = [upload(budget, 60, stalls=True, declared=declared) for _ in range(6)]
        await settle()
        passing = [upload(budget, size, declared=declared) for size in (0.875, 0.875, 12 if declared else 1)]
        large = upload(budget, 60, declared=declared)
        await settle()
        assert all(task.done() and not task.exception() for task in passing) and not large.done()

        stalled += [upload(budget, 12, stalls=True) for _ in range(20)]
        await settle()
        small = upload(budget, 0.875, declared=declared)
        await settle()
        assert small.done() and not small.exception()

        for task in stalled:
            task.cancel()
        await asyncio.wait_for(large, 20)

    asyncio.run(scenario())

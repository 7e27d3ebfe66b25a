"""A source as a request's body. An ONNX model loses its weights on the way in, so it may be far larger than others."""

from collections.abc import AsyncIterator

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from ...frontends.weight_sieve import CHUNK, ONNX_START, HashingSieve
from ..errors import MEGABYTE, BodyTooLargeError, megabytes
from ..server.bodies import SIFTING, Sifting, declared_length, too_large


async def _chunks(request: Request) -> AsyncIterator[bytes]:
    """The first one comes at once, to tell what the source is. Later ones are large enough to be worth a thread."""
    gathered, least = bytearray(), 1
    async for piece in request.stream():
        gathered += piece
        if len(gathered) >= least:
            yield bytes(gathered)
            gathered, least = bytearray(), CHUNK
    yield bytes(gathered)


async def read_source_body(request: Request) -> bytes:
    settings = request.app.state.settings
    limit = int(settings.max_body_mb * MEGABYTE)
    sifting = request.scope[SIFTING] = Sifting(max(int(settings.max_model_mb * MEGABYTE), limit), limit)
    chunks = _chunks(request)
    chunk = await anext(chunks)
    if not chunk.startswith(ONNX_START):
        del request.scope[SIFTING]
        if max(declared_length(request.scope), len(chunk)) > limit:
            raise too_large(limit)
        return b"".join([chunk, *[each async for each in chunks]])
    sieve = HashingSieve()
    while chunk is not None:
        await run_in_threadpool(sieve.feed, chunk)
        sifting.dropped = sieve.dropped
        if sieve.kept > limit:
            raise BodyTooLargeError(
                f"even without its weights, the model is larger than the limit of {megabytes(limit)}"
            )
        chunk = await anext(chunks, None)
    return await run_in_threadpool(sieve.finish)

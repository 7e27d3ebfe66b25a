import asyncio

from needs import need_module

need_module("grpc", load=False)

from shapegate.app.gate.grpc.room import Room  # noqa: E402


def test_a_message_keeps_its_room_until_its_handler_is_done_or_never_comes(monkeypatch):
    async def scenario():
        room, granted, loop, now = Room(100), [], asyncio.get_running_loop(), [0]
        monkeypatch.setattr(loop, "time", lambda: now[0])

        async def granted_after(seconds):
            now[0] += seconds
            for _ in range(2):
                await asyncio.sleep(0)
            return granted

        for name in "abc":
            room.claim((60, lambda name=name: granted.append(name)))
        room.hand_over(60)
        assert await granted_after(1) == ["a"]
        room.take(60)
        assert await granted_after(100) == ["a"]
        room.release(60)
        assert granted == ["a", "b"]
        room.hand_over(60)
        assert await granted_after(100) == ["a", "b", "c"]

    asyncio.run(scenario())

import asyncio

from starlette.responses import Response

from simlayer.wire.http_guard import ListenOptions, listening


def test_a_websocket_request_gets_no_advice_to_install_a_library(caplog):
    async def ask():
        async with listening(Response(status_code=404), ListenOptions(port=0)) as url:
            reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
            writer.write(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            await reader.readline()
            writer.close()

    asyncio.run(ask())
    assert "Unsupported upgrade" in caplog.text and "install" not in caplog.text

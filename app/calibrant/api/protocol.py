"""uvicorn's HTTP/1.1 connection, with fewer system calls and no upgrades."""

import asyncio

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HELD_BYTES = 65_536


class _Deferred(asyncio.Transport):
    """Holds small writes until the event loop's next turn.

    Headers and body then leave together, and the answers that one read of the store made ready
    are all computed before the first system call cools the processor's caches.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held = b""
        self._call_soon = asyncio.get_running_loop().call_soon

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if len(self._held) + len(data) > _HELD_BYTES:
            self._flush()
            self._transport.write(data)
            return
        if not self._held:
            self._call_soon(self._flush)
        self._held += data

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self._transport.is_closing():
            self._transport.write(held)


class Connection(HttpToolsProtocol):
    """Java's HttpClient offers HTTP/2 with every request. The parser then stops after the headers,
    and uvicorn would hand the request on without its body. Here it is parsed again, less the offer.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = _Deferred(transport)

    def _should_upgrade(self) -> bool:
        # So that uvicorn leaves the request alone until it has been parsed again.
        return True

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while True:
            try:
                self.parser.feed_data(data)
                return
            except HttpParserUpgrade as offer:
                kept = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
                if len(kept) == len(self.headers):
                    break
                start = b"%b %b HTTP/1.1" % (self.parser.get_method(), self.url)
                data = b"\r\n".join((start, *kept, b"", data[offer.args[0] :]))
                self.parser = HttpRequestParser(self)
            except HttpParserError:
                break
        self.send_400_response("Invalid HTTP request received.")

"""A relay before a local service, which counts its calls and can add a network's delay to each."""

import re
import socket
import threading
import time
from collections import Counter
from contextlib import suppress

from headrace_cli.local.loopback import HOST
from headrace_cli.local.startable import Startable

_SERVICE = re.compile(rb"Credential=[^/]*/[^/]*/[^/]*/([\w-]+)/")
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_CHUNK = 1 << 16


class Relay(Startable):
    """It reads no more than a request's head, so that it costs the two cores next to nothing."""

    def __init__(self, url: str) -> None:
        self.delay_seconds = 0.0
        self._port = int(url.rpartition(":")[2])
        self._calls: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._listener = socket.create_server((HOST, 0))
        self.url = f"http://{HOST}:{self._listener.getsockname()[1]}"

    def start(self) -> None:
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def take_calls(self) -> Counter[str]:
        """The calls since it was last asked, by the service that they were signed for."""
        with self._lock:
            calls, self._calls = self._calls, Counter()
        return calls

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection((HOST, self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pass_answers, args=(server, client), daemon=True).start()
            while self._pass_request(client, server):
                pass
            server.shutdown(socket.SHUT_RDWR)

    def _pass_request(self, client: socket.socket, server: socket.socket) -> bool:
        begun = b""
        while b"\r\n\r\n" not in begun:
            if not (chunk := client.recv(_CHUNK)):
                return False
            begun += chunk
        head, _, body = begun.partition(b"\r\n\r\n")
        service, length = _SERVICE.search(head), _LENGTH.search(head)
        with self._lock:
            self._calls[service[1].decode() if service else "unsigned"] += 1
        time.sleep(self.delay_seconds)
        server.sendall(begun)
        left = (int(length[1]) if length else 0) - len(body)
        while left > 0 and (chunk := client.recv(min(left, _CHUNK))):
            server.sendall(chunk)
            left -= len(chunk)
        return left <= 0


def _pass_answers(server: socket.socket, client: socket.socket) -> None:
    with suppress(OSError):
        while chunk := server.recv(_CHUNK):
            client.sendall(chunk)
        client.shutdown(socket.SHUT_RDWR)

"""Messages between the user's process and a worker. Large arrays cross without being copied into a pickle."""

from __future__ import annotations

import pickle
import socket
import struct
from typing import Any

import numpy as np

_LENGTH = struct.Struct("Q")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, message: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        body = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
        parts = [memoryview(body), *(buffer.raw() for buffer in buffers)]
        self.connection.sendall(b"".join(map(_LENGTH.pack, [len(parts), *(part.nbytes for part in parts)])))
        for part in parts:
            self.connection.sendall(part)

    def receive(self) -> list[memoryview]:
        """A whole message, for `decode`. Raises EOFError once the other end has gone."""
        (count,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return [self._read(size) for (size,) in _LENGTH.iter_unpack(self._read(count * _LENGTH.size))]

    def _read(self, size: int) -> memoryview:
        whole, filled = np.empty(size, np.uint8).data, 0
        while filled < size:
            received = self.connection.recv_into(whole[filled:])
            if not received:
                raise EOFError
            filled += received
        return whole


def decode(parts: list[memoryview]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])

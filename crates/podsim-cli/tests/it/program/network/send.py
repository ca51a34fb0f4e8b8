"""Tries each way to reach the host that listen.py plays, and prints what comes of it."""

import socket
import sys
from collections.abc import Callable


def exchange(kind: socket.SocketKind) -> str:
    with socket.socket(socket.AF_INET, kind) as peer:
        peer.settimeout(30)
        if kind == socket.SOCK_STREAM:
            peer.connect((sys.argv[1], 7000))
        else:
            peer.sendto(b"anyone?", (sys.argv[1], 7000))
        return peer.recv(100).decode()


WAYS: dict[str, Callable[[], str]] = {
    "TCP": lambda: exchange(socket.SOCK_STREAM),
    "UDP": lambda: exchange(socket.SOCK_DGRAM),
    "lookup": lambda: socket.gethostbyname("cloud.test."),
}
for way, attempt in WAYS.items():
    try:
        print(f"{way}: {attempt()}")
    except OSError as error:
        print(f"{way}: {type(error).__name__} {error.errno}")

"""A listening socket, for the board and the dashboard."""

import socket
from contextlib import ExitStack


def listen(host: str, port: int) -> socket.socket:
    # IPv4 sorts first, so that "localhost" is the address that most clients try.
    family, *_, address = min(socket.getaddrinfo(host.strip("[]") or "127.0.0.1", 0, type=socket.SOCK_STREAM))
    with ExitStack() as on_failure:
        # asyncio turns Nagle's algorithm off only where the protocol is named. With it on, each answer waits 40 ms.
        listener = on_failure.enter_context(socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if family == socket.AF_INET6:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)  # so that "::" answers at 127.0.0.1
        listener.bind((address[0], port, *address[2:]))
        listener.listen()
        on_failure.pop_all()
    return listener

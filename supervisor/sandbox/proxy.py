"""The one way out of a sandbox whose network is closed: a proxy that reaches only the listed hosts.

    proxy.py outside REFUSED_FILE HOST,... SANDBOX...    forks the proxy, and becomes the sandbox
    proxy.py inside PORT,... COMMAND...                  opens the listening sockets, and becomes the command

The sockets are opened inside and handed out over a unix socket, so no process of ours stays where the run could reach
it. The proxy is one of the run's processes, which its keeper ends. This file imports nothing of ours.
"""

import os
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

CHANNEL = "MEERKAT_PROXY_CHANNEL"  # the descriptor over which the sockets are handed out
LOOPBACK = ("localhost", "127.0.0.1")
CONNECT_TIMEOUT = 30
MAX_HEAD_BYTES = 64 * 1024
MAX_REFUSED = 200


def is_allowed(host: str, port: int, hosts: Sequence[str]) -> bool:
    """An entry with no port stands for the web's two."""
    for name, _, ports in (entry.lower().partition(":") for entry in hosts):
        is_named = host == name or (name.startswith("*.") and host.endswith(name[1:]))
        if is_named and port in ([int(ports)] if ports else [80, 443]):
            return True
    return False


def forwarded_ports(hosts: Sequence[str]) -> list[int]:
    return sorted({int(port) for name, _, port in (each.partition(":") for each in hosts) if name in LOOPBACK and port})


class Proxy:
    def __init__(self, refused_file: str, hosts: Sequence[str]) -> None:
        self.refused_file, self.hosts = refused_file, hosts
        self.refused: set[str] = set()

    def serve(self, channel: socket.socket) -> None:
        if not (descriptors := socket.recv_fds(channel, 1, 256)[1]):
            return
        for_proxy, *for_ports = (socket.socket(fileno=each) for each in descriptors)
        for listener in for_ports:
            threading.Thread(target=accept, args=(listener, forward), daemon=True).start()
        accept(for_proxy, self.answer)

    def answer(self, client: socket.socket) -> None:
        from urllib.parse import urlsplit

        received = b""
        while b"\r\n\r\n" not in received:
            if len(received) > MAX_HEAD_BYTES or not (more := client.recv(65536)):
                return None
            received += more
        head, _, body = received.partition(b"\r\n\r\n")
        first, *headers = head.decode("latin-1").split("\r\n")
        method, target, version = first.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        host, port = url.hostname or "", url.port or 80
        if not (
            host.replace(".", "").replace("-", "").replace("_", "").isalnum() and is_allowed(host, port, self.hosts)
        ):
            return self.refuse(client, host if port in (80, 443) else f"{host}:{port}")
        upstream, login = next_proxy(host, "https" if method == "CONNECT" else "http")
        try:
            server = socket.create_connection(upstream or (host, port), CONNECT_TIMEOUT)
        except OSError as error:
            return reply(client, "502 Bad Gateway", f"Meerkat's sandbox cannot reach {host}: {error}")
        with server:
            server.settimeout(None)
            if method != "CONNECT":
                path = (url.path or "/") + (f"?{url.query}" if url.query else "")
                line = f"{method} {f'http://{host}:{port}' if upstream else ''}{path} {version}"
                return send_one_request(client, server, [line, *login, *headers], body)
            if upstream:
                server.sendall(head_of([f"CONNECT {host}:{port} HTTP/1.1", f"Host: {host}:{port}", *login]))
            else:
                client.sendall(head_of(["HTTP/1.1 200 Connection established"]))
            server.sendall(body)
            return relay(client, server)

    def refuse(self, client: socket.socket, name: str) -> None:
        name = "".join(char for char in name[:255] if char.isascii() and (char.isalnum() or char in ".-_:"))
        if name not in self.refused and len(self.refused) < MAX_REFUSED:
            self.refused.add(name)
            with open(self.refused_file, "a") as file:
                file.write(f"{name}\n")
        reply(client, "403 Forbidden", f"Meerkat's sandbox does not let this project reach {name}.")


def next_proxy(host: str, scheme: str) -> tuple[tuple[str, int] | None, list[str]]:
    """The user's own proxy for that host, if there is one, and the header with its login."""
    from base64 import b64encode
    from urllib.parse import unquote, urlsplit
    from urllib.request import getproxies, proxy_bypass

    if not (address := getproxies().get(scheme)) or proxy_bypass(host):
        return None, []
    url = urlsplit(address if "://" in address else f"//{address}")
    login = b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
    return (url.hostname or "", url.port or 80), [f"Proxy-Authorization: Basic {login}"] if url.username else []


def send_one_request(client: socket.socket, server: socket.socket, lines: list[str], body: bytes) -> None:
    """Nothing after the request's body is passed on, since a second request could name another host."""
    fields = {name.lower(): value for name, _, value in (line.partition(":") for line in lines[1:])}
    if "transfer-encoding" in fields or any("\n" in line or "\r" in line for line in lines):
        return reply(client, "411 Length Required", "Meerkat's sandbox needs a Content-Length over plain HTTP.")
    left = max(0, int(fields.get("content-length", 0)))
    kept = [
        line for line in lines if not line.lower().startswith(("connection:", "proxy-connection:", "content-length:"))
    ]
    length = [f"Content-Length: {left}"] if "content-length" in fields else []
    server.sendall(head_of([*kept, *length, "Connection: close"]))
    while left and (body := body or client.recv(65536)):
        server.sendall(body[:left])
        left, body = left - len(body[:left]), b""
    return copy(server, client)


def forward(client: socket.socket) -> None:
    with socket.create_connection(("localhost", client.getsockname()[1])) as server:
        relay(client, server)


def accept(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    def take(client: socket.socket) -> None:
        with client, suppress(OSError, ValueError):
            handle(client)

    while True:
        with suppress(OSError):
            threading.Thread(target=take, args=(listener.accept()[0],), daemon=True).start()


def relay(client: socket.socket, server: socket.socket) -> None:
    sending = threading.Thread(target=copy, args=(client, server), daemon=True)
    sending.start()
    copy(server, client)
    sending.join()


def copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def head_of(lines: Sequence[str]) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def reply(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    client.sendall(head_of([f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", "Connection: close"]) + body)


def outside(refused_file: str, hosts: str, *sandbox: str) -> None:
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        os.setsid()  # a stop signals the run's group, and an agent that is saving its work may still need the network
        theirs.close()
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        Proxy(refused_file, hosts.split(",")).serve(ours)
        os._exit(0)
    theirs.set_inheritable(True)
    become(sandbox, {**os.environ, CHANNEL: str(theirs.fileno())})


def inside(ports: str, *command: str) -> None:
    forwarded = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",") if port]
    for_proxy = socket.create_server(("127.0.0.1", 0))
    with socket.socket(fileno=int(os.environ.pop(CHANNEL))) as channel:
        socket.send_fds(channel, [b"."], [each.fileno() for each in (for_proxy, *forwarded)])
    address = f"http://127.0.0.1:{for_proxy.getsockname()[1]}"
    ours = {"HTTP_PROXY": address, "HTTPS_PROXY": address, "ALL_PROXY": address, "NO_PROXY": ",".join(LOOPBACK)}
    become(command, {**os.environ, **ours, **{name.lower(): ours[name] for name in ours}, "NODE_USE_ENV_PROXY": "1"})


def become(command: Sequence[str], env: dict[str, str]) -> None:
    import signal

    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(command[0], list(command), env)


if __name__ == "__main__":
    (outside if sys.argv[1] == "outside" else inside)(*sys.argv[2:])

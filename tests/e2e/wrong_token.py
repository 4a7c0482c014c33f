"""Usage: wrong_token.py OWN_IP LISTENER_IP. Relays ubperf's handshake, but spoils the listener's token."""

import contextlib
import re
import select
import socket
import sys


def relay(client: socket.socket, listener: socket.socket) -> None:
    while True:
        for source in select.select([client, listener], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (client if source is listener else listener).sendall(
                re.sub(rb'"token":\d+', b'"token":2', data)
            )


with socket.create_server((sys.argv[1], 4792)) as server:
    print("listening on", sys.argv[1], file=sys.stderr, flush=True)
    while True:
        with server.accept()[0] as one, socket.create_connection(
            (sys.argv[2], 4792)
        ) as other, contextlib.suppress(OSError):
            relay(one, other)

"""Network namespaces of a test's own, so that no port or packet meets the host's."""

import os
import subprocess
from pathlib import Path

from support import Argument, ProgramTest

OWN_USER = os.geteuid() != 0


class Host:
    def __init__(self, test: ProgramTest, beside: "Host | None" = None) -> None:
        self.test = test
        unshare = (
            [*beside.enter, "unshare", "-n"] if beside else ["unshare", "-rn" if OWN_USER else "-n"]
        )
        holder = test.start(*unshare, "sh", "-c", "echo; exec cat")
        assert holder.stdout
        test.assertEqual(holder.stdout.readline(), b"\n", "no network namespace can be made")
        self.pid = holder.pid
        self.enter: list[Argument] = ["nsenter", "-t", self.pid, "-n"]
        self.enter += ["-U", "--preserve-credentials"] if OWN_USER else []
        self.run("ip link set lo up")

    def run(self, command: str) -> None:
        self.test.call(*self.enter, "sh", "-ec", command)

    def serve(
        self, *command: Argument, ready: bytes = b"listening on"
    ) -> "subprocess.Popen[bytes]":
        server = self.test.start(*self.enter, *command)
        assert server.stderr
        said = b""
        while ready not in said:
            said += (line := server.stderr.readline())
            self.test.assertTrue(line, said)
        return server

    def capture(self, interface: str, path: Path) -> "subprocess.Popen[bytes]":
        """Stop it with finish()."""
        return self.serve(
            "tcpdump",
            "-Z",
            "root",
            "-i",
            interface,
            "-B",
            65536,
            "--immediate-mode",
            "-s",
            9000,
            "-U",
            "-w",
            path,
            "udp",
        )

    def finish(self, tcpdump: "subprocess.Popen[bytes]", path: Path, peer: str) -> None:
        """A last datagram shows when all before it has been written."""
        self.test.call(*self.enter, "bash", "-c", f"echo the-very-end >/dev/udp/{peer}/9")

        def has_end() -> bool:
            with path.open("rb") as file:
                file.seek(max(path.stat().st_size - 65536, 0))
                return b"the-very-end" in file.read()

        self.test.wait_for(has_end, "the capture's end")
        self.test.stop(tcpdump)


def two_hosts(test: ProgramTest, mtu: int = 9000) -> tuple[Host, Host]:
    """At 192.0.2.1 and 2001:db8::1, and at .2 and ::2, each with the interface `wire`."""
    a = Host(test)
    b = Host(test, a)
    a.run(f"ip link add wire mtu {mtu} type veth peer name wire mtu {mtu} netns {b.pid}")
    for number, host in enumerate((a, b), 1):
        host.run(f"ip address add 192.0.2.{number}/24 dev wire; ip link set wire up")
        if mtu >= 1280:
            host.run(f"ip address add 2001:db8::{number}/64 dev wire nodad")
    return a, b

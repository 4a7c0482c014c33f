"""ubping and ubperf over UDP, between two network namespaces."""

import json
import signal
import struct
import subprocess
import zlib
from pathlib import Path
from typing import Any

from network import Host, two_hosts
from support import Argument, ProgramTest

SERVER = "192.0.2.2"
OPERATIONS = ("write", "read", "send", "atomic")


def frames_of(path: Path) -> list[bytes]:
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16 : at + 16 + size])
        at += 16 + size
    return frames


class Uboe(ProgramTest):
    client: Host
    server: Host

    def listen(
        self, *options: Argument, mtu: int = 9000, address: str = SERVER
    ) -> "subprocess.Popen[bytes]":
        self.client, self.server = two_hosts(self, mtu)
        return self.server.serve("ubperf", "-S", f"uboe:{address}", "--listen", *options)

    def words(self, program: str, *words: Argument) -> list[Argument]:
        return [*self.client.enter, program, "-S", "uboe", *words]

    def perf(self, *words: Argument, status: int = 0) -> Any:
        return self.json(*self.words("ubperf", "--verify", "-n", 30, *words), status=status)[
            "results"
        ][0]


class Unreliable(Uboe):
    def sends(self, *rules: str, status: int) -> Any:
        listener = self.listen()
        self.client.run(
            "nft add table ip t; nft 'add chain ip t c { type filter hook output priority 0; }'"
        )
        for rule in rules:
            self.client.run(f"nft add rule ip t c udp dport 4792 {rule}")
        result = self.perf(SERVER, "--op", "send", "--transport", "utp", "-s", 64, status=status)
        self.stop(listener)
        return result

    def test_a_duplicate_is_no_corruption(self) -> None:
        result = self.sends(f"numgen inc mod 5 0 dup to {SERVER}", status=0)
        self.assertEqual((result["lost"], result["corrupted"]), (0, 0))
        self.assertGreater(result["duplicates"], 0)

    def test_duplicates_hide_no_loss(self) -> None:
        result = self.sends(
            "numgen inc mod 9 4 drop", f"numgen inc mod 2 0 dup to {SERVER}", status=1
        )
        self.assertTrue(result["lost"] and result["duplicates"], result)
        self.assertEqual((result["verified"], result["corrupted"]), (False, 0))


class Wire(Uboe):
    def check_by_the_specification(self, frame: bytes) -> None:
        """With zlib's CRC-32, and none of our code."""
        packet = bytearray(frame[14:])
        ipv4 = packet[0] >> 4 == 4
        udp = 20 if ipv4 else 40
        self.assertEqual(packet[udp + 2 : udp + 4] + packet[udp + 6 : udp + 8], b"\x12\xb8\0\0")
        for at in (1, 8, 10, 11, 26, 27) if ipv4 else (1, 2, 3, 7, 46, 47):
            packet[at] = 0xFF
        packet[0] |= 0 if ipv4 else 0x0F
        self.assertEqual(zlib.crc32(packet[:-4]), int.from_bytes(packet[-4:], "little"))

    def run_with_loss(self, percent: int, address: str) -> None:
        listener = self.listen(address=address)
        for host in self.client, self.server:
            host.run(
                "nft add table inet test; nft 'add chain inet test in { type filter hook input priority 0; }';"
                f"nft 'add rule inet test in udp dport 4792 numgen random mod 100 < {percent} drop'"
            )
        path = self.dir / "wire.pcap"
        tcpdump = self.client.capture("wire", path)
        extras = ("", "--latency", "--retransmit go-back-n --depth 4")
        results = [
            self.perf(address, "--op", op, "--warmup", 0, *extra.split())
            for op in OPERATIONS
            for extra in extras
        ]
        results.append(self.perf(address, "--spray", "-b", "--flows", 2))
        self.stop(listener)
        self.client.finish(tcpdump, path, address)
        self.assertTrue(all(result["verified"] for result in results))
        totals = self.json("ubdump", "-r", path, "--stats")["totals"]
        self.assertGreater(totals["retransmitted"], 0)
        self.assertEqual(
            totals["retransmitted"], sum(result["retransmitted"] for result in results)
        )
        self.assertEqual([totals[key] for key in ("bad_icrc", "malformed", "missing")], [0, 0, 0])
        for frame in frames_of(path):
            if b"the-very-end" not in frame:
                self.check_by_the_specification(frame)

    def test_one_percent_lost_over_ipv6(self) -> None:
        self.run_with_loss(1, "2001:db8::2")

    def test_ten_percent_lost_over_ipv4(self) -> None:
        self.run_with_loss(10, SERVER)

    def test_the_echo_goes_over_utp_and_is_no_longer_than_the_request(self) -> None:
        self.client, self.server = two_hosts(self)
        self.assertEqual(
            self.json(*self.words("ubping", "-c", 1, "-W", 0.1, SERVER), status=1)["received"], 0
        )
        listener = self.server.serve("ubping", "-S", f"uboe:{SERVER}", "--listen")
        tcpdump = self.client.capture("wire", path := self.dir / "echo.pcap")
        self.assertEqual(
            self.json(*self.words("ubping", "-c", 3, "-i", 0.01, "-s", 4096, "-W", 20, SERVER))[
                "received"
            ],
            3,
        )
        self.refused("is 'ubperf --listen' running", *self.words("ubperf", SERVER))
        self.stop(listener)
        self.client.finish(tcpdump, path, SERVER)
        self.assertEqual(len({len(frame) for frame in frames_of(path)[:6]}), 1)
        rows = self.ubdump_fields(
            path, ["ub.utph.tp_opcode", "ub.mtetah.tgt_tc_id", "ub.immetah.immediate_data"]
        )
        asked = [
            int(row["ub.immetah.immediate_data"], 0)
            for row in rows
            if int(row["ub.mtetah.tgt_tc_id"], 0) == 5
        ]
        self.assertEqual((asked, all(row["ub.utph.tp_opcode"] for row in rows)), ([1, 2, 3], True))
        self.assertEqual(
            self.json("ubping", "-S", path, "--from", "192.0.2.1", SERVER)["received"], 3
        )

    def test_the_mtu_follows_the_path(self) -> None:
        self.listen(mtu=1500)
        self.assertEqual(self.perf(SERVER)["mtu"], 1024)
        self.refused("too small for an MTU of 4096", *self.words("ubperf", "--mtu", 4096, SERVER))
        self.refused("too small", *self.words("ubping", "-s", 2000, SERVER))
        self.client.run("ip link set wire mtu 1000")
        self.refused("MTU of 1000 bytes, which is too small", *self.words("ubperf", SERVER))


class Listener(Uboe):
    def talk(self, message: bytes) -> bytes:
        script = (
            f"import socket, sys; s = socket.create_connection(('{SERVER}', 4792), 30)\n"
            "try: s.sendall(sys.stdin.buffer.read()); s.shutdown(1); print(s.makefile().read(), end='')\n"
            "except OSError: pass"
        )
        return self.call(*self.client.enter, "python3", "-c", script, stdin=message).stdout.encode()

    def running_client(self, source: str = "uboe") -> "subprocess.Popen[bytes]":
        client = self.start(
            *self.words(
                "ubperf",
                "-S",
                source,
                SERVER,
                "-t",
                100,
                "-i",
                0.05,
                "--warmup",
                0,
                "--latency",
                "--events",
            )
        )
        assert client.stdout
        self.assertIn(b"BYTES", client.stdout.readline())
        return client

    def test_it_outlives_clients_that_are_killed_suspended_or_interrupted(self) -> None:
        listener = self.listen()
        self.client.run("ip address add 192.0.2.3/24 dev wire")
        self.running_client("uboe:192.0.2.3").send_signal(signal.SIGSTOP)
        killed = self.running_client()
        killed.kill()
        killed.wait()
        self.assertIn(b"write latency", self.stop(self.running_client()))
        self.perf(SERVER)
        self.stop(listener)

    def test_a_client_ends_when_its_server_dies_or_stops(self) -> None:
        listener = self.listen()
        for sign in signal.SIGKILL, signal.SIGSTOP:
            client = self.running_client()
            listener.send_signal(sign)
            self.assertRegex(client.communicate(timeout=30)[1], rb"gone away|silent")
            self.assertEqual(client.returncode, 2)
            listener.kill()
            listener.wait()
            listener = self.server.serve("ubperf", "-S", f"uboe:{SERVER}", "--listen")

    def test_rubbish_gets_no_more_than_it_gave(self) -> None:
        listener = self.listen()
        idle = self.start(
            *self.client.enter, "bash", "-c", f"exec 3<>/dev/tcp/{SERVER}/4792; echo; exec cat"
        )
        assert idle.stdout
        idle.stdout.readline()
        for message in (
            b"",
            b"{}\n",
            b"GET / HTTP/1.0\r\n\r\n",
            b"[" * 99999 + b"\n",
            bytes(3 << 20),
            b'{"ubperf":1}\n',
        ):
            self.assertLessEqual(len(self.talk(message)), len(message))
        self.perf(SERVER)
        self.stop(listener)

    def test_its_caps_and_its_address(self) -> None:
        self.listen("--max-memory", "1M", "--max-time", 5)
        self.refused("--max-memory of 1 MiB", *self.words("ubperf", "-s", "2M", SERVER))
        self.refused("--max-time of 5 s", *self.words("ubperf", "-t", 6, SERVER))
        self.refused("refused", *self.server.enter, "ubperf", "-S", "uboe", "127.0.0.1")
        self.refused("is in use", *self.server.enter, "ubping", "-S", f"uboe:{SERVER}", "--listen")
        self.refused(
            "no single host's", *self.server.enter, "ubperf", "-S", "uboe:0.0.0.0", "--listen"
        )
        self.server.serve("ubperf", "-S", "uboe:127.0.0.1", "--listen", "--port", 5000)
        self.json(*self.server.enter, "ubperf", "-S", "uboe", "--port", 5000, "-n", 5, "127.0.0.1")

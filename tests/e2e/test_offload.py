"""ubperf's ways to more speed, and to less: --offload, a thread for each flow, and --rate."""

import collections
import os
import struct
import subprocess
import sys
import unittest
import zlib
from pathlib import Path
from typing import Any

from support import Argument, ProgramTest
from test_uboe import OPERATIONS, SERVER, Uboe, frames_of

CORES = len(os.sched_getaffinity(0))
Packet = collections.namedtuple("Packet", "ip_id port checksum size has_right_icrc")


def parse(frame: bytes) -> Packet:
    """With zlib's CRC-32, and none of our code."""
    packet = bytearray(frame[14:])
    ipv4 = packet[0] >> 4 == 4
    port, _, size, checksum = struct.unpack_from(">4H", packet, 20 if ipv4 else 40)
    for at in (1, 8, 10, 11, 26, 27) if ipv4 else (1, 2, 3, 7, 46, 47):
        packet[at] = 0xFF
    packet[0] |= 0 if ipv4 else 0x0F
    is_right = zlib.crc32(packet[:-4]) == int.from_bytes(packet[-4:], "little")
    return Packet(int.from_bytes(packet[4:6], "big") if ipv4 else 0, port, checksum, size, is_right)


class Segmented(Uboe):
    """A veth would carry a batch whole. These cut it up first, as a network card does."""

    def prepare(self, address: str = SERVER, *rules: str, mtu: int = 9000) -> None:
        self.address = address
        self.listener = self.listen(address=address, mtu=mtu)
        for host in self.client, self.server:
            host.run("ip link set wire gso_max_segs 1")
            for rule in rules:
                host.run(
                    "nft add table inet t;"
                    "nft 'add chain inet t in { type filter hook input priority 0; }';"
                    f"nft 'add rule inet t in udp dport 4792 {rule}'"
                )
        self.path = self.dir / "wire.pcap"
        self.tcpdump = self.client.capture("wire", self.path)

    def run_one(self, options: str) -> Any:
        result = self.perf(self.address, "--warmup", 0, "-n", 8, *options.split())
        self.assertTrue(result["verified"], options)
        return result

    def packets(self) -> list[Packet]:
        self.stop(self.listener)
        self.client.finish(self.tcpdump, self.path, self.address)
        self.totals = self.json("ubdump", "-r", self.path, "--stats")["totals"]
        self.assertEqual([self.totals[key] for key in ("bad_icrc", "malformed")], [0, 0])
        packets = [parse(frame) for frame in frames_of(self.path) if b"the-very-end" not in frame]
        self.assertTrue(packets and all(packet.has_right_icrc for packet in packets))
        return packets

    def run_with_loss(self, address: str) -> list[Packet]:
        self.prepare(address, "numgen inc mod 23 7 drop")
        runs = [f"--op {op}" for op in OPERATIONS] + ["--spray -b --flows 3", "-s 70001 --mtu 8192"]
        resent = sum(self.run_one(f"--offload {run}")["retransmitted"] for run in runs)
        packets = self.packets()
        self.assertGreater(resent, 0)
        self.assertEqual((self.totals["retransmitted"], self.totals["missing"]), (resent, 0))
        self.assertTrue(all(packet.checksum for packet in packets if packet.size > 1000))
        return packets

    def test_every_icrc_is_right_under_loss_over_ipv4(self) -> None:
        self.assertLessEqual(set(range(15)), {each.ip_id for each in self.run_with_loss(SERVER)})

    def test_every_icrc_is_right_under_loss_over_ipv6(self) -> None:
        self.run_with_loss("2001:db8::2")

    def test_long_batches_of_small_packets_and_of_datagrams(self) -> None:
        self.prepare(mtu=1500)
        self.run_one("--offload")
        self.run_one("--offload --op send --transport utp -s 64 -n 100 --flows 2")
        ids = {packet.ip_id for packet in self.packets()}
        self.assertTrue(set(range(60)) <= ids <= set(range(64)), ids)

    def test_damage_that_passes_the_udp_checksum_is_still_caught(self) -> None:
        self.prepare(SERVER, "udp length > 4000 numgen inc mod 9 4 @th,800,16 set 0x1234")
        self.assertGreater(self.run_one("--offload")["retransmitted"], 0)

    def test_the_default_form_has_no_checksum_and_no_id(self) -> None:
        self.prepare()
        self.run_one("--flows 3 -b")
        self.assertEqual({(packet.ip_id, packet.checksum) for packet in self.packets()}, {(0, 0)})

    def test_spray_takes_eight_ports_in_runs(self) -> None:
        self.prepare()
        self.run_one("--spray -n 40")
        ports = [packet.port for packet in self.packets() if packet.size > 4000]
        changes = sum(this != following for this, following in zip(ports, ports[1:]))
        self.assertEqual(len(set(ports)), 8)
        self.assertLess(changes, len(ports) / 4)


class Joined(Uboe):
    def test_batches_that_arrive_whole_and_then_a_plain_client(self) -> None:
        self.listen()
        for options in "--offload -b", "--offload --op read --flows 2", "--offload -s 1,5000", "":
            self.assertTrue(self.perf(SERVER, *options.split())["verified"], options)

    def test_only_udp_has_offload(self) -> None:
        self.refused("-S uboe", "ubperf", "-S", "soft:ubmesh:rack", "npu9", "--offload")


def thread_count(process: "subprocess.Popen[bytes]") -> int:
    threads = Path(f"/proc/{process.pid}/task").glob("*/comm")
    return sum(name.read_text() == "ubperf-flow\n" for name in threads) + 1


@unittest.skipIf(CORES < 2, "needs two cores")
class Threads(Uboe):
    def test_each_flow_has_a_thread_and_the_port_keeps_one_owner(self) -> None:
        listener = self.listen()
        client = self.start(*self.words("ubperf", SERVER, "--flows", 3, "-t", 60, "--rate", "50M"))
        for process in client, listener:
            self.wait_for(lambda: thread_count(process) == min(3, CORES), "the threads")
        self.refused("one owner", *self.server.enter, "ubping", "-S", f"uboe:{SERVER}", "--listen")
        bind = (
            "import socket; s = socket.socket(type=socket.SOCK_DGRAM);"
            f"s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1); s.bind(('{SERVER}', 4792))"
        )
        self.refused("in use", *self.server.enter, sys.executable, "-c", bind, status=1)
        client.kill()

    def test_all_flows_are_counted_whatever_cores_each_side_has(self) -> None:
        self.listen()
        one_core = ["--cpu", min(os.sched_getaffinity(0))]
        runs: list[list[Argument]] = [["--op", op] for op in OPERATIONS]
        for options in *runs, one_core, ["--op", "send", "--latency"]:
            result = self.perf(SERVER, "--flows", 5, "-s", 8, *options)
            self.assertEqual((result["operations"], result["rtt_ns"]["samples"]), (150, 150))
            self.assertTrue(result["verified"])

    def test_a_failure_in_another_thread_is_seen(self) -> None:
        """Only the first flow is sent from port 4792."""
        self.listen()
        self.server.run(
            "nft add table ip t; nft 'add chain ip t in { type filter hook input priority 0; }';"
            "nft 'add rule ip t in udp sport != 4792 numgen inc mod 10 5 drop'"
        )
        options = "--flows", 2, "--op", "send", "--transport", "utp", "--warmup", 0
        self.assertGreater(self.perf(SERVER, *options, status=1)["lost"], 0)


class Rate(ProgramTest):
    def rate(self, options: str, key: str = "bits_per_second") -> Any:
        words = "ubperf", "-S", "soft:ubmesh:rack", "npu9", "--warmup", 0, *options.split()
        return self.json(*words)["results"][0][key]

    def test_it_holds_in_simulated_time(self) -> None:
        for options, wanted in (
            ("-n 50 --rate 10G", 10e9),
            ("-n 2 --rate 500M", 500e6),
            ("-n 20 --rate 10Gb/s --flows 7 --op read", 10e9),
            ("-n 50 --rate 1GB/s --both-directions", 16e9),
            ("-n 50 --rate 1M --latency --op send", 1e6),
            ("-n 5000 --rate 20G --op send -s 64", 20e9),
        ):
            self.assertAlmostEqual(self.rate(options) / wanted, 1, delta=0.02, msg=options)

    def test_it_holds_the_load_of_a_latency_test(self) -> None:
        load = self.rate("-n 2000 --latency --load --rate 20G", "load_bits_per_second")
        self.assertAlmostEqual(load / 20e9, 1, delta=0.05)

    def test_what_makes_no_sense_is_refused(self) -> None:
        words = "ubperf", "-S", "soft:ubmesh:rack", "npu9", "--rate"
        for rate in "0", "10", "fast", "-1G":
            self.refused("such as 500M", *words, rate)
        self.refused("not one operation", *words, "100k")


class RealRate(Uboe):
    def test_it_is_never_exceeded(self) -> None:
        self.listen()
        result = self.perf(SERVER, "--rate", "200M", "--flows", 3, "-n", 10, "--warmup", 0)
        self.assertTrue(0 < result["bits_per_second"] <= 200e6, result)

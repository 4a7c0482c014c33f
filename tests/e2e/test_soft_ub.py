"""The daemon: faults, load, taps, and clients that misbehave."""

import random
import signal
import socket
import struct
import time
from contextlib import suppress
from typing import Any

from support import ROOT, ProgramTest

CLOS = "clos:leaves=2,spines=2,hosts=2"
HELLO = struct.pack("<III", 4, 0x55420001, 1)


class Faults(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.fabric(CLOS)

    def port(self, name: str) -> Any:
        return self.json("ubctl", "ports", name)["ports"][0]

    def rates(self, name: str) -> Any:
        return self.json("ubctl", "counters", name, "--window", 0.1)["ports"][0]

    def test_width_and_rate_show_at_both_ends_and_leave_a_flag(self) -> None:
        self.fault("leaf0:2", "width=2", "rate=53.125")
        degraded = self.json("ubctl", "ports", "--degraded")["ports"]
        self.assertEqual([port["port"] for port in degraded], ["leaf0:2", "spine0:0"])
        self.assertEqual(degraded[1]["speed"], "x2 53.125G")
        self.assertEqual(degraded[1]["best_speed"], "x4 106.25G")
        self.fault("spine0:0", "clear")
        self.assertFalse(self.port("leaf0:2")["degraded"])
        self.assertIn("link_width_reduced", self.port("leaf0:2")["correctable_errors"])

    def test_bit_errors_and_loss_show_at_their_size(self) -> None:
        healthy = self.rates("leaf0:2")
        self.assertTrue(1e-10 < healthy["ber_before_fec"] < 2e-8, healthy)
        self.assertEqual((healthy["ber_after_fec"], healthy["drops"]), (0, 0))
        self.fault("leaf0:2", "ber=3e-4", "loss=10%")
        faulty = self.rates("spine0:0")
        self.assertAlmostEqual(faulty["ber_before_fec"], 3e-4, delta=3e-6)
        self.assertGreater(faulty["retries_per_second"], 1000)
        self.assertAlmostEqual(faulty["drops_per_second"], 1000, delta=100)
        self.fault("leaf0:2", "clear")
        cleared = self.rates("spine0:0")
        self.assertEqual(cleared["drops_per_second"], 0)
        self.assertGreaterEqual(cleared["drops"], faulty["drops"])

    def test_a_flap_adds_to_the_links_history(self) -> None:
        self.fault("leaf0:2", "flap=0.01")
        time.sleep(0.2)
        self.fault("leaf0:2", "clear")
        counters = self.rates("leaf0:2")["counters"]
        self.assertGreaterEqual(counters["link_downs"], 20)
        self.assertEqual(counters["link_ups"], counters["link_downs"] + 1)

    def test_swapped_cables_and_their_way_home(self) -> None:
        before = self.links("soft")
        self.fault("leaf0:2", "swap=leaf0:3")
        new = {frozenset(("leaf0:2", "spine1:0")), frozenset(("leaf0:3", "spine0:0"))}
        self.assertEqual(self.links("soft") - before, new)
        self.fault("leaf0:2", "clear")
        self.assertEqual(self.links("soft"), before)

    def test_a_silent_node_is_named_and_the_rest_is_given(self) -> None:
        self.fault("spine0", "silent")
        self.refused("spine0 does not answer", "ubctl", "list", status=1)
        self.assertEqual(self.json("ubctl", "topo", status=1)["silent"], ["spine0"])
        self.assertEqual(len(self.links("soft", status=1)), 8)
        self.fault("spine0", "dead")
        self.assertEqual(len(self.links("soft")), 6)

    def test_discovery_gets_across_a_lossy_link(self) -> None:
        self.fault("host0:0", "loss=0.3")
        self.assertEqual(len(self.links("soft")), 8)

    def test_a_slip_in_one_fault_applies_none(self) -> None:
        self.refused("a width of", "soft-ub", "fault", "leaf0:2", "down", "width=3")
        self.refused("has no port 9", "soft-ub", "fault", "leaf0:9", "down")
        self.assertEqual(self.port("leaf0:2")["state"], "up")

    def test_load_follows_the_routes(self) -> None:
        self.call("soft-ub", "load", "incast", "--to", "host0", "--level", 90)
        shares = [self.rates(p)["rx_percent"] for p in ("host0:0", "leaf0:1", "leaf0:2", "host3:0")]
        self.assertEqual([round(share) for share in shares], [90, 30, 30, 0])
        self.fault("leaf0:3", "down")
        self.wait_for(lambda: round(self.rates("leaf0:2")["rx_percent"]) == 60, "rerouting")
        for pattern in ("uniform", "all-reduce", "all-to-all"):
            self.call("soft-ub", "load", pattern)
            self.assertGreater(self.rates("host3:0")["rx_percent"], 1)
        self.call("soft-ub", "load", "none")
        self.assertLess(self.rates("host3:0")["rx_percent"], 0.1)


class Taps(ProgramTest):
    def test_flits_show_a_links_start_and_add_up(self) -> None:
        self.fabric(CLOS)
        tap = self.start("ubdump", "-S", "soft", "--link", "leaf0:2", "--flits", "-w", "l.pcap")
        assert tap.stderr
        self.assertIn(b"listening", tap.stderr.readline())
        self.fault("leaf0:2", "down", "up")
        self.links("soft")
        self.stop(tap)
        lines = self.out("ubdump", "-r", "l.pcap")
        for block in ("Init", "Crd_Ack", "Topology query response"):
            self.assertIn(block, lines)
        stats = self.json("ubdump", "-r", "l.pcap", "--stats", "--fail-on", "warning")
        self.assertEqual(stats["totals"]["malformed"], 0)
        statuses = self.out("ubdump", "-r", "l.pcap", "-e", "ub.bcrc.status").split()
        self.assertEqual(set(statuses), {"1"})

    def test_a_link_that_narrows_and_widens_shows_both(self) -> None:
        self.fabric(CLOS)
        tap = self.start("ubdump", "-S", "soft", "--link", "leaf0:2", "--flits", "-w", "l.pcap")
        assert tap.stderr
        self.assertIn(b"listening", tap.stderr.readline())
        for width in (1, 2):
            self.fault("leaf0:2", f"width={width}")
        self.links("soft")
        self.stop(tap)
        stats = self.json("ubdump", "-r", "l.pcap", "--stats")
        self.assertEqual([side["lanes"] for side in stats["link"]], [2, 2])
        severities = [f["severity"] for f in stats["findings"] if f["check"] == "link-width"]
        self.assertEqual(severities, ["warning", "warning", "info", "info"])

    def test_each_damaged_block_is_one_retry_and_no_more(self) -> None:
        self.fabric(CLOS)
        tap = self.start("ubdump", "-S", "soft", "--link", "host0:0", "--flits", "-w", "l.pcap")
        assert tap.stderr
        self.assertIn(b"listening", tap.stderr.readline())
        self.fault("host0:0", "down", "up")
        self.fault("host0:0", "ber=5e-3")
        for _ in range(3):
            self.links("soft")
        self.stop(tap)
        stats = self.json("ubdump", "-r", "l.pcap", "--stats")
        self.assertEqual({f["check"] for f in stats["findings"]}, {"bad-bcrc", "link-retry"})
        retries = sum(side["retry_requests"] for side in stats["link"])
        self.assertEqual(retries, stats["totals"]["bad_bcrc"])

    def test_the_extcap_offers_the_same(self) -> None:
        self.fabric(CLOS)
        extcap = ROOT / "dissector" / "soft-ub-extcap"
        self.assertIn("{value=soft-ub}", self.out(extcap, "--extcap-interfaces"))
        tap = self.start(extcap, "--capture", "--fifo", "l.pcap", "--link", "host0:0")
        capture = self.dir / "l.pcap"
        self.wait_for(
            lambda: self.links("soft") and capture.exists() and capture.read_bytes()[24:], "packets"
        )
        # The tap may have begun after that enumeration's last query.
        size = capture.stat().st_size
        self.wait_for(lambda: self.links("soft") and capture.stat().st_size > size, "more packets")
        self.stop(tap)
        self.assertIn("Topology query", self.out("ubdump", "-r", capture))


class Clients(ProgramTest):
    def connect(self) -> socket.socket:
        client = socket.socket(socket.AF_UNIX)
        self.addCleanup(client.close)
        client.settimeout(10)
        client.connect(str(self.dir / "soft-ub.sock"))
        return client

    def test_the_socket_is_private_has_one_owner_and_goes_away(self) -> None:
        daemon = self.fabric(CLOS)
        self.assertEqual((self.dir / "soft-ub.sock").stat().st_mode & 0o77, 0)
        self.refused("is in use", "soft-ub", "run", "mesh:2")
        self.assertEqual(len(self.links("soft")), 8)
        self.stop(daemon)
        self.refused("no soft-ub is running", "ubctl", "list")
        self.refused("is no socket", "soft-ub", "run", "mesh:2", "--socket", self.file("kept", "x"))

    def test_a_killed_daemons_socket_is_taken_over(self) -> None:
        killed = self.fabric(CLOS)
        killed.send_signal(signal.SIGKILL)
        killed.wait()
        self.fabric("mesh:2")
        self.wait_for(
            lambda: self.call("ubctl", "list", status=None).returncode == 0, "the new one"
        )

    def test_rubbish_and_stalls_harm_nobody_else(self) -> None:
        self.fabric("mesh:8x8")
        before = self.links("soft")
        self.connect().sendall(HELLO[:5])
        deaf = self.connect()
        deaf.setblocking(False)
        deaf.send(HELLO + struct.pack("<II", 0, 0x55420002) * 5000)
        chance = random.Random(1)
        for _ in range(200):
            body = chance.randbytes(chance.randrange(100))
            kind = chance.choice([0x55420002, 0x55420003, 0x55420004, 0x55420007, 7])
            with self.connect() as client, suppress(ConnectionError):
                client.sendall(
                    HELLO + struct.pack("<II", chance.choice([len(body), 1 << 31]), kind)
                )
                client.sendall(body)
        for _ in range(600):
            self.connect()
        self.assertEqual(self.links("soft"), before)

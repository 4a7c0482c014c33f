"""Traffic shares soft-ub's links, at the rates that the flow model gives."""

import json
import signal
import subprocess
from typing import Any

from support import Argument, ProgramTest

CLOS = "clos:leaves=2,spines=2,hosts=3"
LINK = 425 * 120 / 128 * 4096 / 4200  # Gb/s of payload
# Few operations are open at once, so that a test ends soon after its time.
BRIEFLY = ("--depth", 8, "--warmup", 0)


class Sharing(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.fabric(CLOS)

    def port(self, name: str) -> Any:
        return self.json("ubctl", "counters", name, "--window", 0.02)["ports"][0]

    def await_percent(self, name: str, key: str, percent: float) -> None:
        self.wait_for(lambda: abs(self.port(name)[key] - percent) < 1, f"{percent}% on {name}")

    def client(self, source: str, target: str, *more: Argument) -> "subprocess.Popen[bytes]":
        """It runs until it is stopped."""
        return self.start("ubperf", "--from", source, target, "-t", 100, *BRIEFLY, *more, "--json")

    def assert_rate(self, document: Any, gbps: float, modelled: bool = True) -> None:
        rate = document["results"][0]["bits_per_second"] / 1e9
        self.assertAlmostEqual(rate, gbps, delta=gbps / 25)
        self.assertEqual(document["modelled"], modelled)

    def measure(self, source: str, target: str, *more: Argument) -> Any:
        return self.json("ubperf", "--from", source, target, "-n", 100, *more)

    def test_five_senders_get_a_fifth_each_and_counters_show_it(self) -> None:
        others = [self.client(f"host{i}", "host0") for i in (1, 2, 3, 4)]
        for i in 1, 4:
            self.await_percent(f"host{i}:0", "tx_percent", 25)
        port = self.port("host0:0")
        self.assertAlmostEqual(port["rx_bits_per_second"], 425e9 * 120 / 128, delta=1e8)
        self.assert_rate(self.measure("host5", "host0"), LINK / 5)
        others[0].send_signal(signal.SIGINT)
        self.assertTrue(json.loads(others[0].communicate(timeout=60)[0])["modelled"])
        others[1].kill()
        self.await_percent("host4:0", "tx_percent", 50)
        for other in others[2:]:
            other.kill()
            other.wait()
        alone = self.measure("host5", "host0")
        self.assert_rate(alone, LINK, modelled=False)
        in_process = self.measure("host5", "host0", "-S", f"soft:{CLOS}")
        self.assertEqual(alone["results"], in_process["results"])

    def test_a_client_that_asks_for_little_leaves_the_rest(self) -> None:
        self.call("soft-ub", "load", "incast", "--to", "host0", "--level", 10)
        self.client("host1", "host0", "--rate", "50Gb/s")
        self.await_percent("host0:0", "rx_percent", 10 + 100 * 50 / LINK)
        self.assert_rate(self.measure("host2", "host0"), 0.9 * LINK - 50)

    def test_reads_both_directions_and_spray_beside_the_load(self) -> None:
        self.assertTrue(self.json("soft-ub", "load", "incast", "--level", 100)["modelled"])
        self.assert_rate(self.measure("host0", "host1", "--op", "read"), LINK / 6)
        # In so short a run the quick direction's completions come in bunches.
        both = self.measure("host1", "host0", "-b", "-n", 200)["results"][0]["bits_per_second"]
        self.assertAlmostEqual(both / 1e9, LINK / 6 + LINK, delta=LINK / 8)
        self.assert_rate(self.measure("host3", "host0", "--spray"), LINK / 6)
        self.assertIn("modelled", self.out("ubperf", "--from", "host1", "host0", "-n", 1))

    def test_a_narrow_link_holds_back_only_the_load_that_crosses_it(self) -> None:
        self.call("soft-ub", "load", "incast", "--to", "host0", "--level", 200)
        self.await_percent("host2:0", "tx_percent", 20)
        self.fault("host1:0", "width=1", "rate=53.125")
        self.await_percent("host2:0", "tx_percent", (100 - 12.5) / 4)
        self.await_percent("host1:0", "tx_percent", 100)
        self.fault("host3", "dead")
        self.await_percent("host2:0", "tx_percent", (100 - 12.5) / 3)

    def test_one_flow_agrees_with_its_packets(self) -> None:
        for fault, share in (
            ("clear", 1),
            ("width=1", 0.25),
            ("rate=53.125", 0.5),
            ("ber=1e-3", None),
            ("loss=0.02", 0.98),
        ):
            with self.subTest(fault):
                self.fault("leaf0:0", "clear", fault)
                packets = self.measure("host4", "host0")["results"][0]["bits_per_second"]
                job = self.json(
                    "ubperf", "--pattern", "incast", "--nodes", "host[0,4]", status=None
                )
                self.assertTrue(job["modelled"])
                modelled = job["pairs"][0]["bits_per_second"]
                self.assertAlmostEqual(modelled / packets, 1, delta=0.05)
                if share:
                    self.assertAlmostEqual(modelled / 1e9 / LINK, share, delta=0.01)
                else:
                    self.assertLess(modelled / 1e9, 0.9 * LINK)

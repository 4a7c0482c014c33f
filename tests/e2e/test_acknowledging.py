"""ubctl ack: what leaves the status, and when it counts again."""

from __future__ import annotations

import json
import time
from typing import Any

from support import Argument, ProgramTest

CLOS = "clos:leaves=2,spines=2,hosts=2"
OK, WARNING, CRITICAL, UNKNOWN = range(4)
STATE = ("--state", "state", "-w", "0.02")


class Acknowledging(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.fabric(CLOS)

    def health(self, status: int, *options: Argument) -> Any:
        return self.json("ubctl", "health", *STATE, *options, status=status)

    def ack(self, *words: Argument, why: str = "ordered", lasting: str = "1h") -> Any:
        return self.json("ubctl", "ack", *STATE, *words, "--for", lasting, "--why", why)

    def listed(self) -> list[str]:
        return [each["title"] for each in self.json("ubctl", "ack", *STATE)["acknowledgements"]]

    def test_it_stays_listed_and_its_reason_stays_text(self) -> None:
        why = 'a "cable"\\ | \x1b[31m\nub_health_status 2'
        self.fault("leaf0:2", "down")
        self.health(CRITICAL, "--expect", CLOS)
        until_ns = self.ack("SPINE0:0", why=why)["acknowledgements"][0]["until_ns"]
        self.assertAlmostEqual(until_ns / 1e9, time.time() + 3600, delta=300)
        for options in [], ["--expect", CLOS]:
            (finding,) = self.health(OK, *options)["findings"]
            self.assertEqual(finding["acknowledged"], {"why": why, "until_ns": until_ns})
        text = self.out("ubctl", "health", *STATE)
        self.assertRegex(text, r"^UB OK - 1 acknowledged;(.|\n)*Acknowledged until .*cable")
        metrics = self.out("ubctl", "metrics", *STATE)
        self.assertRegex(metrics, r"\nub_health_finding{.*link-down.*} 0\n")
        self.assertIn('\nub_port_acknowledged{node="leaf0",port="2"} 1\n', metrics)
        self.assertEqual(metrics.count("\nub_health_status "), 1)
        frames = self.out("ubtop", "--state", "state", "--json", "-n", 2, "-i", 0.05).splitlines()
        self.assertEqual(json.loads(frames[-1])["status"], "ok")
        text += self.out("ubtop", "--state", "state", "-b", "-n", 1, "-i", 0.05)
        self.assertIn("link-down at leaf0:2, spine0:0. Acknowledged until", text)
        self.assertNotIn("\x1b", text + metrics + self.out("ubctl", "ack", *STATE, "--list"))
        self.call("ubctl", "ack", *STATE, "--withdraw", "leaf0:2")
        self.health(CRITICAL)
        self.refused("nothing is acknowledged", "ubctl", "ack", *STATE, "--withdraw", "leaf0:2")

    def test_it_counts_again_when_it_is_worse(self) -> None:
        for port, first, then, status, words in [
            ("leaf0:2", "width=2", "width=1", WARNING, "narrower"),
            ("leaf1:2", "ber=6e-5", "ber=2e-3", CRITICAL, "ber-post-fec"),
            ("leaf1:3", "width=2", "down", CRITICAL, "link-down"),
        ]:
            with self.subTest(then):
                self.fault(port, first)
                self.ack(port)
                self.health(OK)
                self.fault(port, then)
                self.assertIn(words, str(self.health(status)["findings"][0]))
                self.fault(port, "clear")
                (self.dir / "state").unlink()

    def test_a_much_higher_rate_is_worse(self) -> None:
        limit = ("--ber-pre-fec", "1e-6")
        self.fault("leaf0:2", "ber=3e-6")
        self.ack("leaf0:2", *limit)
        self.fault("leaf0:2", "ber=5e-6")
        self.health(OK, *limit)
        self.fault("leaf0:2", "ber=4e-5")
        self.assertIn("much higher", self.health(WARNING, *limit)["findings"][0]["evidence"])

    def test_a_new_fault_is_not_hidden(self) -> None:
        ack = ["ubctl", "ack", *STATE, "--for", "1h", "--why", "x"]
        self.refused("nothing is wrong at leaf0:2", *ack, "leaf0:2")
        self.refused("no port or node is called 'leaf9'", *ack, "leaf9")
        self.fault("leaf0:2", "width=2")
        self.health(WARNING)
        self.ack("leaf0")
        self.fault("leaf0:3", "width=2")
        self.assertEqual(self.health(WARNING)["findings"][0]["ports"], ["leaf0:3", "spine1:0"])
        self.fault("leaf0:3", "clear")
        self.fault("leaf0:2", "clear")
        self.health(OK)
        self.assertEqual(self.listed(), [])
        self.fault("leaf0:2", "width=2")
        self.health(WARNING)

    def test_an_outage_between_two_looks_ends_it_and_so_does_time(self) -> None:
        self.call("ubctl", "port", "disable", "leaf0:2", "--yes")
        self.ack("leaf0:2")
        self.health(OK, "--expect", CLOS)
        self.call("ubctl", "port", "enable", "leaf0:2")
        self.call("ubctl", "port", "disable", "leaf0:2", "--yes")
        self.health(WARNING)
        self.ack("leaf0:2", lasting="1ms")
        self.health(WARNING)

    def test_a_dead_switch_and_a_silent_host(self) -> None:
        self.health(OK, "--expect", CLOS)
        self.fault("spine1", "dead")
        self.fault("host3", "silent")
        self.health(CRITICAL, "--expect", CLOS)
        self.ack("spine1")
        self.health(UNKNOWN, "--expect", CLOS)
        self.ack("host3")
        findings = self.health(OK, "--expect", CLOS)["findings"]
        self.assertEqual([f["nodes"] for f in findings], [["spine1"], ["host3"]])
        self.fault("host3", "clear")
        self.health(OK, "--expect", CLOS)
        self.assertEqual(self.listed(), ["node-missing at spine1"])

    def test_bad_usage(self) -> None:
        self.refused("give --state", "ubctl", "ack", "leaf0", "--for", "1h", "--why", "x")
        self.refused("give --for", "ubctl", "ack", *STATE, "leaf0", "--why", "x")
        self.refused("give --why", "ubctl", "ack", *STATE, "leaf0", "--for", "1h")
        self.refused("the reason", "ubctl", "ack", *STATE, "leaf0", "--for", "1h", "--why", " ")

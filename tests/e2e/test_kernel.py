"""The hw source against the ways of openEuler's kernel that are easy to misread."""

import errno
import time
from typing import Any

from host import CONTROLLER, URMA, Die, Host
from support import ProgramTest

ENTITY = "sys/bus/ub/devices/00001"


class Kernel(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.host = Host(self)

    def findings(self, *options: str, status: int) -> list[Any]:
        health = self.json("ubctl", *options, "health", "--window", 0.01, status=status)
        return list(health["findings"])

    def test_an_entity_is_silent_unless_its_registers_show_its_guid(self) -> None:
        self.host.controller()
        self.host.config(1, CONTROLLER)
        self.assertEqual(self.json("ubctl", "list")["nodes"][0]["state"], "observed")
        for guid, junk in (("0" * 32, bytes(4)), ("f" * 32, b"\xff" * 4), (URMA, b"junk")):
            config = self.host.config(1, guid, junk)
            node = self.json("ubctl", "list", status=1)["nodes"][0]
            self.assertEqual((node["state"], node["cna"]), ("silent", 16))
        self.assertIn("node-silent", [each["check"] for each in self.findings(status=3)])
        self.refused("disconnected", "ubctl", "config", "get", CONTROLLER, "primary_cna")
        config.with_suffix(".registers").unlink()  # now every read fails
        self.assertEqual(self.json("ubctl", "list", status=1)["nodes"][0]["state"], "silent")

    def test_each_failure_of_a_reset_is_told_as_what_it_is(self) -> None:
        self.host.controller()
        self.host.config(1, CONTROLLER)
        self.host.put(f"{ENTITY}/port4/port_reset", "")
        reset = ["ubctl", "port", "reset", f"{CONTROLLER}:4", "--force"]
        for number, words in (
            (errno.EINVAL, "does not allow"),
            (errno.EBUSY, "is busy and was not reset"),
            (errno.EIO, "did not confirm the reset"),
            (errno.EACCES, "Permission denied"),
        ):
            self.host.put(f"{ENTITY}/port4/port_reset.errno", chr(number))
            self.refused(words, *reset)
        # The reset was done, and the link came back only after the kernel had stopped waiting.
        self.host.put(f"{ENTITY}/port4/port_reset.errno", chr(errno.ETIME))
        done = self.json(*reset)
        self.assertEqual((done["changes"][0]["result"], done["link"]["state"]), ("done", "up"))

    def test_one_ports_refusal_leaves_the_others_their_counters(self) -> None:
        die = Die(self.host, 0, 0, {4: True, 5: True, 6: True})
        die.reply("15-6-0.errno", bytes([errno.EINVAL]))
        found = self.json("ubctl", "counters", "--window", 0.01)
        bits = [port["counters"]["fec_corrected_bits"] for port in found["ports"]]
        self.assertEqual(bits, [0x841876, 0x841876, None])
        self.assertIn("does not give FEC counters for port 6", found["gaps"][0]["text"])
        self.assertEqual([command for _, _, command in die.requests()].count(0x15), 5)

    def two_chips(self, second_is_up: bool = True) -> tuple[list[Die], list[tuple[int, bool]]]:
        """Also returns the history of a link that flaps."""
        dies = [Die(self.host, 0, 0, {4: True}), Die(self.host, 1, 1, {4: second_is_up})]
        now = int(time.time())
        return dies, [(now - 50 + 10 * i, i % 2 == 0) for i in range(5)]

    def test_a_history_that_both_chips_give_is_pinned_on_neither(self) -> None:
        dies, flaps = self.two_chips()
        for die in dies:
            die.history(4, flaps)
        self.call("ubctl", "snapshot", "--window", 0.01, "-o", "s.json")
        for source in ([], ["-S", "s.json"]):
            [finding] = self.findings(*source, status=2)
            self.assertEqual(finding["check"], "link-flap")
            self.assertEqual(finding["ports"], ["chip0-die1:4", "chip1-die1:4"])
            self.assertIn("On one chip or more", str(finding))
        ports = self.json("ubctl", "counters", "--window", 0.01)["ports"]
        self.assertEqual([port["counters"]["link_downs"] for port in ports], [None, None])

    def test_a_history_of_its_own_is_that_chips(self) -> None:
        dies, flaps = self.two_chips()
        dies[1].history(4, flaps)
        self.assertEqual([each["ports"] for each in self.findings(status=2)], [["chip1-die1:4"]])

    def test_an_outage_that_lasts_is_that_of_the_port_which_is_down(self) -> None:
        dies, flaps = self.two_chips(second_is_up=False)
        for die in dies:
            die.history(4, flaps[:-1])
        self.assertEqual([each["ports"] for each in self.findings(status=2)], [["chip1-die1:4"]])

    def test_iommu_passthrough_is_read_as_the_kernel_reads_it(self) -> None:
        Die(self.host, 0, 0, {4: True})
        self.host.put("proc/sys/kernel/hostname", "node7\n")
        for line, is_on in (
            ("iommu.passthrough=0", False),
            ("iommu.passthrough=1 iommu.passthrough=off", False),
            ('xiommu.passthrough=1 a="b iommu.passthrough=1" -- iommu.passthrough=1', False),
            ("iommu.passthrough=on iommu.passthrough=maybe", True),
            ('ro\t"iommu.passthrough=Y" quiet', True),
            ('iommu.passthrough=0 iommu.passthrough="1"', True),
        ):
            self.host.put("proc/cmdline", f"{line}\n")
            checks = [each["check"] for each in self.findings(status=2 if is_on else 0)]
            self.assertEqual(checks, ["iommu-passthrough"] if is_on else [], line)
        self.call("ubctl", "snapshot", "--window", 0.01, "-o", "all.json")
        self.assertIn("kernel of node7", str(self.findings("-S", "all.json", status=2)))

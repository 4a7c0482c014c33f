"""Faults of soft-ub that grow over time."""

from typing import Any

from support import ProgramTest

PORT = "leaf0:2"


class Ramps(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.fabric("clos:leaves=2,spines=2,hosts=2")

    def rates(self) -> Any:
        return self.json("ubctl", "counters", PORT, "--window", 0.01)["ports"][0]

    def test_a_ramp_starts_at_the_present_value_and_ends_at_its_own(self) -> None:
        self.fault(PORT, "ber=1e-7")
        self.fault(PORT, "ramp=1d", "ber=1e-5", "loss=50%", "delay=1s", "rx-power=-13")
        self.assertAlmostEqual(self.rates()["ber_before_fec"], 1e-7, delta=1e-8)
        self.fault(PORT, "ber=1e-5", "RAMP=0.05")
        self.wait_for(lambda: self.rates()["ber_before_fec"] > 0.98e-5, "the ramp's end")
        self.assertAlmostEqual(self.rates()["ber_before_fec"], 1e-5, delta=1e-7)

    def test_light_fades_until_the_link_is_down(self) -> None:
        self.fault(PORT, "rx-power=-20", "ramp=0.05")
        link = frozenset((PORT, "spine0:0"))
        self.wait_for(lambda: link not in self.links("soft"), "the loss of the signal")

    def test_clear_or_a_plain_value_ends_a_ramp(self) -> None:
        for ending in ("clear", "ber=0"):
            self.fault(PORT, "ber=1e-3", "ramp=1ms", ending)
            self.fault(PORT, "ber=1e-3", "ramp=0.5")
            self.fault(PORT, ending)
            self.assertLess(self.rates()["ber_before_fec"], 2e-8)

    def test_a_wrong_ramp_is_refused(self) -> None:
        self.refused("such as ramp=10m", "soft-ub", "fault", PORT, "ber=1e-5", "ramp=soon")
        self.refused("goes with ber=", "soft-ub", "fault", PORT, "width=2", "ramp=10m")

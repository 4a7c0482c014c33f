"""Error records, register writes that are refused, and counters that cannot be true."""

from __future__ import annotations

import json
from typing import Any

from support import SHARED, Argument, ProgramTest, needs_shared

CLOS = "clos:leaves=2,spines=2,hosts=2"
PORT, FAR = "leaf0:2", "spine0:0"
STATUSES = ["ok", "warning", "critical", "unknown"]
CASES = SHARED / "cases" / "fabric"
FLITS_A_SECOND = 4 * 106.25e9 / 160


class Judging(ProgramTest):
    def health(self, status: str, *options: Argument) -> Any:
        return self.json("ubctl", "health", "-w", 0.02, *options, status=STATUSES.index(status))

    def found(self, status: str, *options: Argument) -> list[tuple[str, ...]]:
        findings = self.health(status, *options)["findings"]
        return [(f["check"], *(f["nodes"] or f["ports"])) for f in findings]

    def set(self, target: str, *assignments: str) -> None:
        self.call("ubctl", "config", "set", target, *assignments, "--yes")


class Records(Judging):
    def test_an_uncorrectable_flag_is_critical_until_it_is_cleared(self) -> None:
        self.fabric(CLOS)
        self.set(PORT, "uncorrectable_severity.flow_control_overflow=Fatal")
        self.set(PORT, "uncorrectable_mask.dl_retry_error=Masked")
        self.fault(PORT, "error=flow_control_overflow", "error=dl_retry_error")
        self.fault(FAR, "error=dl_protocol_error")
        (finding,) = self.health("critical")["findings"]
        self.assertIn(f"Fatal at {PORT}: flow_control_overflow.", finding["evidence"])
        self.assertIn(f"Non-fatal at {FAR}: dl_protocol_error.", finding["evidence"])
        self.assertIn("from hearing of dl_retry_error", finding["evidence"])
        self.set(FAR, "uncorrectable_status=Clear", "correctable_status=Clear")
        self.set(PORT, "uncorrectable_status.dl_retry_error=Clear")
        self.assertEqual(self.found("critical"), [("error-record", PORT, FAR)])
        self.set(PORT, "uncorrectable_status.flow_control_overflow=clear")
        self.health("ok")

    def test_severity_and_masks(self) -> None:
        self.fabric(CLOS)
        self.set(PORT, "correctable_mask.ltb_crc_error=Masked")
        self.health("ok", "--state", "s")
        self.fault(PORT, "error=ltb_crc_error")
        self.health("ok", "--state", "s")
        self.fault(PORT, "error=icrc_error")
        self.health("warning", "--state", "s")
        self.health("ok", "--state", "s")
        self.set(PORT, "correctable_severity.packet_length_error=NonFatal")
        self.fault(PORT, "error=packet_length_error")
        self.health("critical")
        self.fault(PORT, "clear")
        self.set(PORT, "correctable_severity.dl_retry_error=Correctable")
        self.fault(PORT, "error=dl_retry_error")
        self.health("warning")

    def test_a_device_in_a_snapshot_of_either_version(self) -> None:
        self.fabric(CLOS)
        self.fault("leaf1", "error=icrc_error")
        self.health("ok")
        self.set("leaf1", "correctable_severity.icrc_error=NonFatal")
        self.fault("leaf1", "error=icrc_error")
        for options in ([], ["--no-registers"]):
            snapshot = json.loads(self.out("ubctl", "snapshot", "-w", 0.02, *options))
            for node in snapshot["nodes"] if not options else []:
                del node["uncorrectable_flags"]
            path = self.file("s.json", json.dumps(snapshot))
            self.assertEqual(self.found("critical", "-S", path), [("error-record", "leaf1")])
        self.set("leaf1", "dev_rst=1", "--force")
        self.health("ok", "--hold", 0)

    def test_a_link_that_carries_nothing_shows_both_ends(self) -> None:
        self.fabric(CLOS)
        self.fault(PORT, "stuck", "error=dl_retry_error")
        (finding,) = self.health("critical")["findings"]
        for port, retry in ((PORT, "Error"), (FAR, "Normal")):
            self.assertRegex(finding["evidence"], f"At {port} [^.]*DLL_Param_Init[^.]* {retry}")

    def test_what_may_not_be_written(self) -> None:
        self.fabric(CLOS)
        before = self.out("ubctl", "config", "dump", PORT, "link", "--hex")
        for reason, *assignments in (
            ("reserved code", "target_tx_width=3"),
            ("reserved code", "0x640.b=15"),
            ("reserved code", "link_disable=1", "fec_mode_for_rate[9]=3"),
            ("do not allow", "target_tx_width=x8", "target_rx_width=x8"),
            ("do not allow", "target_link_speed=Rate9"),
            ("neither FEC nor BCRC", "fec_mode_for_rate[8]=Bypass", "bcrc_mode_for_rate[8]=None"),
            ("while the link runs", "phy_mode=Mode1"),
            ("VL0", "dl_cfg_flow.vl_enable=2"),
            ("may not be changed", "correctable_severity=0"),
            ("only the device sets", "correctable_status.icrc_error=Seen"),
            ("=Clear clears", "correctable_status.icrc_error=0"),
        ):
            self.refused(reason, "ubctl", "config", "set", PORT, *assignments, "--yes")
        self.refused("reserved code", "ubctl", "config", "set", "leaf0", "mtu_cfg=3", "--yes")
        self.assertEqual(self.out("ubctl", "config", "dump", PORT, "link", "--hex"), before)
        self.fault(PORT, "down")
        self.refused("must be equal", "ubctl", "config", "set", PORT, "target_tx_width=x2", "-y")
        self.set(PORT, "target_tx_width=x2", "target_rx_width=x2")


class Counters(Judging):
    def edited(self, port: dict[str, Any] | None = None, **counters: tuple[float, float]) -> str:
        """A snapshot with a window of one second, and these values at npu0:0."""
        snapshot = json.loads(self.out("ubctl", "-S", "soft:mesh:2", "snapshot", "-w", 0.01))
        node = snapshot["nodes"][0]
        before, latest = node["readings"]
        before["time_ns"] = [latest["time_ns"][0] - 10**9]
        for name, (old, new) in counters.items():
            before[name], latest[name] = [int(old)], [int(new)]
        node["ports"].update(port or {})
        return str(self.file("edited.json", json.dumps(snapshot)))

    def rates(self, path: str, status: int = 0) -> Any:
        report = self.json("ubctl", "-S", path, "counters", "-w", 1, status=status)
        return report["ports"][0] | {"gaps": len(report["gaps"])}

    def test_more_than_the_link_can_carry_is_a_gap(self) -> None:
        for path in (
            lambda: self.edited(tx_flits=(0, 1.5 * FLITS_A_SECOND)),
            lambda: self.edited({"lane_kbps": [None]}, tx_flits=(0, 1e13)),
        ):
            rates = self.rates(path(), status=2)
            self.assertEqual((rates["tx_bits_per_second"], rates["gaps"]), (None, 1))
        self.health("unknown", "-S", "edited.json")
        page = self.out("ubctl", "-S", "edited.json", "metrics", status=None)
        self.assertEqual(page.count("\nub_port_tx_flits_total{"), 1)
        self.assertEqual(self.found("unknown", "-S", self.edited(crc_errors=(0, 1e12))), [])

    def test_a_full_link_that_is_read_slowly_is_no_gap(self) -> None:
        path = self.edited(tx_flits=(0, 2.9 * FLITS_A_SECOND), read_ns=(2e9, 1e8))
        self.assertEqual(self.rates(path)["tx_percent"], 100)
        self.health("ok", "-S", path)

    def test_a_clear_is_no_burst_and_a_wrap_counts(self) -> None:
        for fall in ((4e9, 0), (4.29e9, 3), (1000, 5)):
            path = self.edited(buffer_drops=fall)
            self.assertIsNone(self.rates(path, status=2)["drops_per_second"])
            self.assertEqual(self.found("unknown", "-S", path), [])
        self.assertEqual(
            self.rates(self.edited(buffer_drops=(2**32 - 5, 5)))["drops_per_second"], 10
        )

    def test_one_at_its_maximum_is_a_warning(self) -> None:
        for name, top in (("buffer_drops", 2**32 - 1), ("rx_oversize_drops", 65535)):
            path = self.edited(None, **{name: (top, top)})
            self.assertEqual(self.found("warning", "-S", path), [("counter-stuck", "npu0:0")])

    def test_the_limit_before_fec(self) -> None:
        for ber, check in ((4e-5, []), (6e-5, ["ber-pre-fec"])):
            path = self.edited(fec_corrected_bits=(0, ber * 425e9), fec_failed_blocks=(0, 0))
            found = self.found("warning" if check else "ok", "-S", path)
            self.assertEqual([finding[0] for finding in found], check)

    @needs_shared
    def test_snapshots_of_the_first_version(self) -> None:
        flags = self.found("critical", "-S", CASES / "standing-flags.json")
        self.assertEqual(flags, [("error-record", "npu0:0", "npu1:0"), ("error-record", "npu1")])
        self.assertEqual(self.found("warning", "-S", CASES / "fec-bypass.json")[0][0], "link-retry")
        for name in ("counter-jump.json", "counter-cleared.json"):
            self.assertEqual(self.found("unknown", "-S", CASES / name), [])

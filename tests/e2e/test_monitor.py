"""What the monitor remembers: outages, the state file, the baseline, and how much it covers."""

import json
import shutil
from typing import Any

import test_health
from support import ROOT

CLOS = test_health.CLOS
LINK = ("leaf0:2", "spine0:0")
MINUTE = 60 * 10**9


class Outages(test_health.HealthTest):
    def with_history(self, *minutes_ago: float, total: int = 0) -> str:
        """A snapshot of a link that was down for five seconds at each of those times."""
        snapshot = self.json("ubctl", "-S", "soft:mesh:2", "snapshot", "-w", 0.01)
        downs = [snapshot["time_ns"] - int(ago * MINUTE) for ago in minutes_ago]
        for node in snapshot["nodes"]:
            node["ports"]["down_times_ns"] = [downs]
            node["ports"]["up_times_ns"] = [[time + MINUTE // 12 for time in downs]]
            for reading in node["readings"]:
                reading["link_downs"] = [total or len(downs)]
        return str(self.file("history.json", json.dumps(snapshot)))

    def test_the_history_is_judged_by_its_times(self) -> None:
        for minutes, total, status, checks in (
            ((3,), 0, "ok", ["link-outage"]),
            ((30,), 0, "ok", []),
            ((300, 3), 0, "critical", ["link-flap"]),
            ((300, 11), 0, "ok", []),
            ((3000, 3), 0, "ok", ["link-outage"]),
            ((500, 400, 300, 200, 100), 0, "ok", []),
            ((500, 400, 300, 200, 100), 9, "warning", ["link-flap"]),
            ((600, 500, 400, 300, 200, 100), 0, "warning", ["link-flap"]),
            ((1500, 500, 400, 300, 200, 100), 0, "ok", []),
        ):
            with self.subTest(minutes=minutes, total=total):
                found = self.found(status, "-S", self.with_history(*minutes, total=total))
                self.assertEqual(found, [(check, "npu0:0", "npu1:0") for check in checks])

    def test_a_flap_has_its_first_and_last_time_and_a_longer_hold_finds_it(self) -> None:
        report = self.health("critical", "-S", self.with_history(300, 11), "--hold", "1h")
        [finding] = report["findings"]
        self.assertEqual(report["time_ns"] - finding["first_seen_ns"], 300 * MINUTE)
        self.assertEqual(report["time_ns"] - finding["last_seen_ns"], 11 * MINUTE - MINUTE // 12)

    def test_a_repair_ends_a_steady_fault_at_once(self) -> None:
        self.fabric(CLOS)
        self.health("ok", "--state", "s")
        for fault, status in (("width=1", "warning"), ("down", "critical")):
            self.fault(LINK[0], fault)
            first, second = (self.health(status, "--state", "s")["findings"][0] for _ in range(2))
            self.assertEqual(first["first_seen_ns"], second["first_seen_ns"])
            self.assertGreater(second["last_seen_ns"], first["last_seen_ns"])
            self.fault(LINK[0], "clear")
            self.health("ok", "--state", "s")

    def test_a_restart_is_one_piece_of_information(self) -> None:
        self.fabric(CLOS)
        self.health("ok", "--state", "s")
        self.fault("spine1", "dead", "up")
        self.assertEqual(self.found("ok", "--state", "s"), [("link-outage", "spine1")])


class Expecting(test_health.HealthTest):
    def test_links_are_held_to_the_speed_that_a_plan_or_baseline_gives(self) -> None:
        def plan(name: str, speed: str) -> Any:
            return self.file(name, f"npu0,0,npu1,0{speed}\n")

        built = f"soft:{plan('built.csv', ',2,53.125')}"
        self.call("ubctl", "-S", "soft:mesh:2", "snapshot", "-w", 0, "-o", "baseline.json")
        for expected in (plan("a.csv", ",4,106.25"), "baseline.json"):
            found = self.found("warning", "-S", built, "--expect", expected)
            self.assertEqual([finding[0] for finding in found], ["link-width", "link-rate"])
        self.health("ok", "-S", built, "--expect", plan("b.csv", ""))
        self.health("ok", "-S", f"soft:{plan('wide.csv', ',8,53.125')}", "--expect", "a.csv")

    def test_errors_since_the_baseline_on_a_calm_link(self) -> None:
        self.fabric(CLOS)
        for faults in (["ber=1e-3"], ["loss=0.9"], ["down"]):
            self.call("ubctl", "snapshot", "-w", 0, "--no-registers", "-o", "baseline.json")
            self.health("ok", "--expect", "baseline.json", "--hold", 0)
            self.fault(LINK[0], *faults)
            self.fault(LINK[0], "clear")
            self.assertEqual(
                self.found("warning", "--expect", "baseline.json"), [("past-errors", *LINK)]
            )

    def test_coverage_counts_what_was_expected(self) -> None:
        self.fabric(CLOS)
        self.fault("leaf1", "dead")
        report = self.health("critical", "--expect", CLOS)
        self.assertEqual(
            report["coverage"],
            {"nodes_expected": 12, "nodes_seen": 9, "links_expected": 15, "links_judged": 13},
        )
        self.assertIn("9 of 12 nodes seen, 13 of 15 links judged", report["summary"])


class StateFile(test_health.HealthTest):
    def test_a_live_fault_is_not_thinned_out_by_an_old_state(self) -> None:
        self.fabric(CLOS)
        old = self.json("ubctl", "snapshot", "-w", 0.05)
        old["time_ns"] -= 10**6 * MINUTE
        for node in old["nodes"]:
            for reading in node["readings"]:
                reading["time_ns"] = [time - 10**6 * MINUTE for time in reading["time_ns"]]
        self.health("ok", "-S", self.file("old.json", json.dumps(old)), "--state", "s")
        self.fault(LINK[0], "ber=1e-4")
        self.assertEqual(self.found("critical", "--state", "s"), [("ber-post-fec", *LINK)])

    def test_files_of_other_kinds_are_left_alone(self) -> None:
        self.fabric(CLOS)
        snapshot = self.out("ubctl", "snapshot", "-w", 0, "--no-registers")
        newer = '{"schema":1,"snapshot_version":99,"nodes":[]}'
        for content in (snapshot, newer, '{"mine": 1}', "notes"):
            self.health("unknown", "--state", self.file("s", content))
            self.assertEqual((self.dir / "s").read_text(), content)

    def test_a_damaged_state_is_set_aside(self) -> None:
        self.fabric(CLOS)
        self.health("ok", "--state", "s")
        whole = (self.dir / "s").read_bytes()
        for ending, content in (("", whole[:2000]), (".1", whole[:9]), (".2", bytes(4096))):
            done = self.call("ubctl", "health", "-w", 0.01, "--state", self.file("s", content))
            self.assertEqual(len(done.stderr.splitlines()), 1)
            self.assertEqual((self.dir / f"s.damaged{ending}").read_bytes(), content)
            self.assertEqual(self.call("ubctl", "health", "-w", 0.01, "--state", "s").stderr, "")

    def test_the_state_of_the_first_release_is_taken_over_and_kept(self) -> None:
        stored = ROOT / "tests" / "data" / "state-0.1.0.json"
        shutil.copy(stored, self.dir / "s")
        found = self.found("critical", "-S", "soft:mesh:2", "--state", "s")
        self.assertEqual([finding[-1] for finding in found], ["npu2"])
        self.assertEqual((self.dir / "s.0.1.0").read_bytes(), stored.read_bytes())

"""The state file: what it keeps, what may end an event, and that nothing stored is lost."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from typing import Any

import test_health
from network import OWN_USER
from support import ROOT

SMALL = "clos:leaves=2,spines=2,hosts=1"
SECOND = 10**9


class StateTest(test_health.HealthTest):
    def sql(self, statement: str) -> list[Any]:
        with closing(sqlite3.connect(self.dir / "s")) as database, database:
            return database.execute(statement).fetchall()

    def events(self) -> list[tuple[str, bool]]:
        """Each one's check, and whether it has ended."""
        return self.sql("SELECT check_name, ended_ns > 0 FROM events WHERE severity ORDER BY id")

    def looks(self) -> int:
        return int(self.sql("SELECT count(*) FROM periods")[0][0])


class Events(StateTest):
    def test_only_a_look_that_could_see_a_finding_ends_it(self) -> None:
        self.fabric(SMALL)
        self.fault("leaf0:1", "width=1")
        self.health("warning", "--state", "s")
        self.fault("leaf0:1", "clear")
        self.health("ok", "--state", "s", "--skip", "link-width")
        self.assertEqual(self.events(), [("link-width", False)])
        self.health("ok", "--state", "s")
        self.assertEqual(self.events(), [("link-width", True)])

    def test_ubtop_adds_looks_and_ends_nothing_that_it_does_not_judge(self) -> None:
        self.fabric(SMALL)
        self.fault("leaf0", "firmware=9.9")
        self.health("warning", "--state", "s")
        self.call("ubtop", "--state", "s", "-n", 2, "-i", 0.02)
        self.assertEqual(self.events(), [("firmware", False)])
        self.assertGreater(self.looks(), 2)

    def test_drops_that_a_lesser_look_left_out_are_there_for_the_next(self) -> None:
        self.fabric(SMALL)
        self.health("ok", "--state", "s")
        self.fault("leaf0:1", "loss=0.9")
        self.fault("leaf0:1", "clear")
        self.health("ok", "--state", "s", "--skip", "drops,error-record")
        self.assertIn("drops", [found[0] for found in self.found("warning", "--state", "s")])

    def test_an_old_recording_changes_nothing(self) -> None:
        self.fabric(SMALL)
        self.call("ubctl", "snapshot", "-w", 0.05, "-o", "old.json")
        self.fault("leaf0:1", "width=1")
        self.health("warning", "--state", "s")
        before = (self.dir / "s").read_bytes()
        self.health("ok", "-S", "old.json", "--state", "s")
        self.assertEqual((self.dir / "s").read_bytes(), before)

    def test_looks_go_on_after_the_clock_steps_back(self) -> None:
        self.fabric(SMALL)
        self.fault("leaf0:1", "width=1")
        self.health("warning", "--state", "s")
        ahead = 86400 * SECOND
        self.sql(f"UPDATE looks SET latest_ns = latest_ns + {ahead}, run_ns = run_ns + {ahead}")
        self.fault("leaf0:1", "clear")
        self.health("ok", "--state", "s")
        self.assertEqual((self.events(), self.looks()), ([("link-width", True)], 2))


class Hosts(StateTest):
    def test_a_vanished_host_is_unknown_until_it_is_back_or_forgotten(self) -> None:
        self.fabric("mesh:2")
        whole = self.json("ubctl", "snapshot", "-w", 0.05)
        for gone, node in enumerate(reversed(whole["nodes"])):
            other = {key: whole["nodes"][gone][key] for key in ("guid", "name")}
            nodes = [node, {**other, "presence": "not-observed"}]
            nodes = nodes[::-1] if gone == 0 else nodes
            self.file(
                f"hosts/{node['name']}", json.dumps({**whole, "partial": True, "nodes": nodes})
            )
        folder = ("-S", "hosts", "--state", "s")
        self.health("ok", *folder)
        (self.dir / "hosts/npu1").rename(self.dir / "npu1")
        for _ in range(2):
            self.assertIn("npu1, which had a snapshot", self.health("unknown", *folder)["summary"])
        shutil.copy(self.dir / "npu1", self.dir / "hosts")
        self.health("ok", *folder)
        (self.dir / "hosts/npu1").unlink()
        self.refused("knows no 'npu7'", "ubctl", "health", *folder, "--forget", "npu7", status=3)
        self.health("ok", *folder, "--forget", "npu1")
        self.health("ok", *folder)


class Files(StateTest):
    def test_the_first_format_opens(self) -> None:
        shutil.copy(ROOT / "tests" / "data" / "state-1.db", self.dir / "s")
        [(began,)] = self.sql("SELECT first_seen_ns FROM events WHERE ended_ns = 0")
        self.fabric("mesh:3")
        self.fault("npu0:0", "width=1")
        self.fault("npu2", "dead")
        findings = self.health("critical", "--state", "s")["findings"]
        by_check = {finding["check"]: finding for finding in findings}
        self.assertEqual(by_check["node-missing"]["nodes"], ["npu2"])
        self.assertEqual(by_check["link-width"]["first_seen_ns"], began)

    def test_a_newer_format_and_another_database_are_left_alone(self) -> None:
        self.health("ok", "-S", "soft:mesh:2", "--state", "s")
        for change, reason in (("user_version = 2", "newer"), ("application_id = 0", "no state")):
            self.sql(f"PRAGMA {change}")
            before = (self.dir / "s").read_bytes()
            self.refused(reason, "ubctl", "-S", "soft:mesh:2", "health", "--state", "s", status=3)
            self.assertEqual((self.dir / "s").read_bytes(), before)

    def test_damage_within_is_set_aside_once(self) -> None:
        self.health("ok", "-S", "soft:mesh:2", "--state", "s")
        self.sql("UPDATE memories SET bytes = substr(bytes, 1, 40)")
        for _ in range(2):
            self.health("ok", "-S", "soft:mesh:2", "--state", "s")
        self.assertEqual(sorted(path.name for path in self.dir.glob("s*")), ["s", "s.damaged"])

    def test_first_runs_at_once_make_one_state_and_one_import(self) -> None:
        for old in (None, ROOT / "tests" / "data" / "state-0.1.0.json"):
            if old:
                shutil.copy(old, self.dir / "s")
            command = ("ubctl", "-S", "soft:mesh:3", "health", "-w", 0.02, "--state", "s")
            for run in [self.start(*command) for _ in range(6)]:
                self.assertRegex(run.communicate()[0], b"^UB OK")
            self.assertEqual(self.sql("PRAGMA integrity_check"), [("ok",)])
        self.assertEqual(sorted(path.name for path in self.dir.glob("s*")), ["s", "s.0.1.0"])

    def test_a_killed_run_loses_nothing(self) -> None:
        self.fabric(SMALL)
        self.fault("leaf0:1", "width=1")
        [first] = self.health("warning", "--state", "s")["findings"]
        for step in range(8):
            run = self.start("ubtop", "--state", "s", "-b", "-i", "1ms", "--top", 1)
            time.sleep(0.03 + step * 0.003)
            run.kill()
            run.communicate()
        [last] = self.health("warning", "--state", "s")["findings"]
        self.assertEqual(last["first_seen_ns"], first["first_seen_ns"])
        self.assertEqual(self.sql("PRAGMA integrity_check"), [("ok",)])

    def test_on_a_full_disk_there_is_a_verdict_and_the_state_stays(self) -> None:
        self.fabric(SMALL)
        script = """mkdir d && mount -t tmpfs -o size=256k tmpfs d || exit
            look() { ubctl health -w 0.05 --state d/$1 >>out; printf $?; }
            look s; cp d/s before; cat /dev/zero >d/filler
            look s; look new; soft-ub fault leaf0:1 width=1 >/dev/null; look s
            cmp d/s before; rm d/filler; look s; look new"""
        unshare = ("unshare", "-rm" if OWN_USER else "-m")
        self.assertEqual(self.out(*unshare, "sh", "-c", script), "033111")
        self.assertEqual((self.dir / "out").read_text().count("\nUB WARNING"), 3)
        self.assertIn("disk is full", (self.dir / "out").read_text())

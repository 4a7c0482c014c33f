"""health --acceptance: its verdicts, its sheet, and its page in a real browser."""

from __future__ import annotations

import base64
import csv
import io
import json
import re
import signal
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

from browser import CHROMIUM, Browser
from npus import AscendHost, bit_err
from support import Argument, ProgramTest
from vendor_files import atlas

HEADER = "Cable ID,Source rack,Source device,Source port,Dest device,Dest port,Width,Rate,Length\n"
PLAN = HEADER + "".join(f"C-{i},机柜{i},host{i},0,leaf0,{i},4,400G,3 m\n" for i in range(4))
HOSTILE = "</noscript><!--<script><img src=x onerror=window.broken=1>&amp;'"
SECOND = 10**9


class AcceptanceTest(ProgramTest):
    def accept(self, source: str, *options: Argument, status: int = 0) -> Any:
        plan = [] if "--expect" in options else ["--expect", "plan.csv"]
        command = ["ubctl", "-S", source, "health", "--acceptance", *plan, *options]
        document = self.json(*command, status=status)
        self.assertEqual(document["status"], ["ok", "warning", "critical", "unknown"][status])
        return document

    def recording(self, topology: str = "plan.csv", seconds: int = 40) -> Any:
        """A healthy fabric's snapshot, with a window of that length."""
        command = ["snapshot", "-w", "1ms", "--no-registers"]
        snapshot = json.loads(self.out("ubctl", "-S", f"soft:{topology}", *command))
        for node in snapshot["nodes"]:
            before, latest = node["readings"]
            before["time_ns"] = [time - seconds * SECOND for time in latest["time_ns"]]
        return snapshot

    def save(self, document: Any, name: str = "saved.json") -> str:
        self.file(name, json.dumps(document))
        return name

    def setUp(self) -> None:
        super().setUp()
        self.file("plan.csv", PLAN)


def node_of(snapshot: Any, name: str) -> Any:
    return next(node for node in snapshot["nodes"] if node["name"] == name)


def verdict_of(document: Any) -> str:
    return str(document["acceptance"]["verdict"])


def results_of(document: Any) -> dict[str, int]:
    return Counter(link["result"] for link in document["link_results"])


def reasons_of(document: Any) -> str:
    return " ".join(each["text"] for each in document["reservations"])


class Verdicts(AcceptanceTest):
    def test_only_enough_bits_make_a_pass(self) -> None:
        # A failure is 5 bits and 95% confidence takes 3, so 1e-12 at 425 Gb/s takes 35.3 s.
        passed = self.accept(self.save(self.recording(seconds=36)))
        self.assertEqual((verdict_of(passed), passed["reservations"]), ("passed", []))
        self.assertEqual(passed["acceptance"]["needed_window_ns"], 36 * SECOND)
        self.assertEqual(passed["link_results"][0]["bits_seen"], 36 * 425e9)
        short = self.accept(self.save(self.recording(seconds=35)))
        self.assertEqual((verdict_of(short), results_of(short)), ("provisional", {"unproven": 4}))
        self.assertIn("takes 36 s, so too few bits were seen on all 4 links", reasons_of(short))
        none = self.accept("soft:plan.csv", "-w", "0", status=3)
        self.assertEqual((verdict_of(none), results_of(none)), ("incomplete", {"not-judged": 4}))

    def test_the_watch_lasts_as_long_as_the_slowest_link_needs(self) -> None:
        self.file("plan.csv", PLAN.replace("leaf0,2,4,400G", "leaf0,2,1,106.25"))
        # 15 bits in 106.25 Gb/s are 1.4e-10 after one second.
        document = self.accept("soft:plan.csv", "--ber-post-fec", "1e-10")
        self.assertGreaterEqual(document["window_ns"], 2 * SECOND)
        self.assertEqual(document["acceptance"]["needed_window_ns"], 2 * SECOND)
        self.assertEqual(results_of(document), {"passed": 4})
        self.assertEqual(verdict_of(document), "provisional")
        self.assertIn("looser", reasons_of(document))

    def test_links_are_held_to_the_vendors_limit(self) -> None:
        snapshot = self.recording()
        for name, rate in (("host1", 4.9e-6), ("host2", 5.1e-6)):
            node_of(snapshot, name)["readings"][1]["fec_corrected_bits"][0] += int(
                rate * 425e9 * 40
            )
        document = self.accept(self.save(snapshot), status=1)
        worst = document["link_results"][0]
        self.assertEqual((worst["cable"], worst["check"]), ("C-2", "ber-pre-fec"))
        self.assertEqual(results_of(document), {"failed": 1, "passed": 3})

    def test_one_error_after_fec_takes_a_longer_proof(self) -> None:
        # One event allows for 4.74, which takes 56 s.
        for seconds, status, result in ((54, 3, "not-judged"), (57, 0, "passed")):
            snapshot = self.recording(seconds=seconds)
            node_of(snapshot, "host0")["readings"][1]["fec_failed_blocks"][0] += 1
            document = self.accept(self.save(snapshot), status=status)
            self.assertEqual(document["link_results"][0]["result"], result)

    def test_an_outage_in_the_watch_fails_the_link(self) -> None:
        snapshot = self.recording()
        for counter in ("link_downs", "link_ups"):
            node_of(snapshot, "host3")["readings"][1][counter][0] += 1
        document = self.accept(self.save(snapshot), status=1)
        self.assertIn("outage in the watch on 1 of 4 links, at host3:0", reasons_of(document))

    def test_what_hosts_cannot_see_is_no_pass(self) -> None:
        shape = "clos:leaves=2,spines=1,hosts=1"
        snapshot = self.recording(shape)
        for node in snapshot["nodes"]:
            if node["name"].startswith("host"):
                part = {**snapshot, "partial": True, "nodes": [node]}
                self.save(part, f"hosts/{node['name']}.json")
        names = "".join(f"{node['guid']},{node['name']}\n" for node in snapshot["nodes"])
        self.file("names.csv", names)
        document = self.accept("hosts", "--expect", shape, "--names", "names.csv", status=3)
        self.assertEqual(results_of(document), {"not-judged": 2, "one-way": 2})

    def test_missing_and_unplanned_links_are_listed(self) -> None:
        self.fabric("plan.csv")
        self.fault("host0:0", "swap=host1:0")
        self.fault("host2:0", "down")
        self.fault("host3:0", "width=2")
        document = self.accept("soft", "-w", "10ms", status=2)
        keys = ("cable", "a", "b", "cabling", "planned_speed", "speed")
        full = "x4 106.25G"
        self.assertEqual(
            [tuple(link[key] for key in keys) for link in document["link_results"]],
            [
                ("C-0", "host0:0", "leaf0:0", "missing", full, None),
                (None, "host0:0", "leaf0:1", "unplanned", None, full),
                ("C-1", "host1:0", "leaf0:1", "missing", full, None),
                (None, "host1:0", "leaf0:0", "unplanned", None, full),
                ("C-2", "host2:0", "leaf0:2", "missing", full, None),
                ("C-3", "host3:0", "leaf0:3", "as-planned", full, "x2 106.25G"),
            ],
        )
        self.assertEqual(results_of(document), {"failed": 6})

    def test_an_acknowledged_fault_is_no_pass(self) -> None:
        self.fabric("plan.csv")
        self.fault("host3:0", "width=2")
        self.call("ubctl", "health", "-w", "10ms", "--state", "state", status=1)
        self.call("ubctl", "ack", "--state", "state", "host3:0", "--for", "1h", "--why", "ordered")
        document = self.accept("soft", "-w", "10ms", "--state", "state", status=1)
        self.assertEqual(verdict_of(document), "provisional")
        self.assertEqual(document["link_results"][0]["result"], "acknowledged")

    def test_an_interrupted_watch_is_incomplete_and_still_reported(self) -> None:
        options = ["--acceptance", "--expect", "plan.csv", "-w", "100", "-o", "report.html"]
        process = self.start("ubctl", "-S", "soft:plan.csv", "health", *options)
        assert process.stderr
        self.assertIn(b"watching the links for 100 s", process.stderr.readline())
        process.send_signal(signal.SIGINT)
        self.assertIn(b"acceptance incomplete", process.communicate(timeout=60)[0])
        self.assertEqual(process.returncode, 3)
        self.assertIn("The watch was interrupted", (self.dir / "report.html").read_text())

    def test_a_counter_that_wraps_between_the_ends_is_seen(self) -> None:
        host = AscendHost(self.dir / "node7")
        self.env["UBTOOLS_HCCN_TOOL"] = str(host.tool)
        for npu in range(2):
            host.add_npu(npu, {(1, 1 - npu): "UB UP Electrical"})
        self.file("atlas.json", atlas(size=2, network=[]))
        options = ["--expect", "atlas.json", "-w", "1.5", "--ber-post-fec", "1e-10"]
        clean = self.accept("hw:node7", *options[:2], "-w", "10ms")
        self.assertEqual([link["cabling"] for link in clean["link_results"]], ["unconfirmed"])
        # Only the second reading is below the first, so the two ends show no growth at all.
        host.says("-g -bit_err -i 0 -u 1 -p 1", bit_err(corrected="$((n == 1 ? 7 : 4000000000))"))
        wrapped = self.accept("hw:node7", *options, status=3)
        self.assertEqual(results_of(wrapped), {"not-judged": 1})
        self.assertIn("wrapped", wrapped["link_results"][0]["evidence"])

    def test_cluster_tests_enter_the_verdict(self) -> None:
        saved = self.save(self.recording())
        ping = self.json("ubping", "-S", "soft:plan.csv", "--all")
        ring = {"schema": 1, "pattern": "ring", "suspects": [], "pairs": [{"missed": []}]}
        reduce = {"schema": 1, "pattern": "all-reduce", "suspects": None, "results": [{"wrong": 0}]}
        self.save(ping, "good.json")
        cases = [
            (ring, 0, "passed"),
            (reduce, 0, "passed"),
            ({**ping, "untested_pairs": 2}, 0, "provisional"),
            ({**ping, "complete": False}, 3, "incomplete"),
            ({**ring, "pairs": []}, 3, "incomplete"),
            ({**ring, "pairs": [{"results": [{"missed": ["min-bandwidth"]}]}]}, 1, "failed"),
            ({**ring, "pairs": [{"failure": "no answer"}]}, 2, "failed"),
            ({**reduce, "results": [{"wrong": 3}]}, 2, "failed"),
        ]
        for test, status, verdict in cases:
            options = ["--cluster-test", "good.json", "--cluster-test", self.save(test, "t.json")]
            self.assertEqual(verdict_of(self.accept(saved, *options, status=status)), verdict, test)

    def test_a_suspect_is_marked_on_its_link(self) -> None:
        self.fabric("plan.csv")
        self.fault("host1:0", "delay=20us")
        self.save(self.json("ubping", "--all", status=1), "ping.json")
        document = self.accept("soft", "-w", "10ms", "--cluster-test", "ping.json", status=1)
        worst = document["link_results"][0]
        self.assertEqual((worst["cable"], worst["result"]), ("C-1", "suspect"))

    def test_mistakes_are_refused_before_the_watch(self) -> None:
        self.file("other.json", '{"schema": 1, "results": []}')
        self.file("cut.html", '{"schema": 1, "pairs": [{')
        health = ["ubctl", "-S", "soft:plan.csv", "health"]
        self.refused("needs --expect", *health, "--acceptance", status=3)
        self.refused("needs --acceptance", *health, "-o", "report.html", status=3)
        for reason, *options in (
            ("would overwrite the input", "-o", "plan.csv"),
            ("would overwrite the input", "-o", "cut.html", "--cluster-test", "cut.html"),
            (".html or .csv", "-o", "report.pdf"),
            ("cannot be written", "-o", "absent/report.html"),
            ("is not the JSON of a test", "--cluster-test", "other.json"),
            ("cut.html", "--cluster-test", "cut.html"),
            ("more than a week", "--ber-post-fec", "1e-20"),
        ):
            options = ["--acceptance", "--expect", "plan.csv", *options]
            self.refused(reason, *health, *options, status=3)
        self.assertEqual((self.dir / "plan.csv").read_text(), PLAN)

    def test_the_sheet_keeps_text_as_text(self) -> None:
        self.file("plan.csv", PLAN.replace("C-1,", '"=SUM(1,2)",').replace("机柜2", "@cmd"))
        self.accept(self.save(self.recording()), "-o", "REPORT.CSV")
        content = (self.dir / "REPORT.CSV").read_bytes()
        self.assertTrue(content.startswith(b"\xef\xbb\xbfcable,"))
        rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
        self.assertEqual([row["cable"] for row in rows], ["C-0", "'=SUM(1,2)", "C-2", "C-3"])
        self.assertEqual([row["a_place"] for row in rows], ["机柜0", "机柜1", "'@cmd", "机柜3"])
        self.assertEqual((rows[3]["fabric_verdict"], rows[3]["simulated"]), ("passed", "true"))


@unittest.skipUnless(CHROMIUM, "needs Chromium")
class Page(AcceptanceTest):
    def column(self, heading: str) -> list[str]:
        headings = self.browser.value("[...links.querySelectorAll('th')].map(th => th.textContent)")
        cell = f"row.cells[{headings.index(heading)}].textContent"
        return list(
            self.browser.value(f"[...links.querySelector('tbody').rows].map(row => {cell})")
        )

    def click(self, heading: str) -> None:
        finder = f"[...links.querySelectorAll('th')].find(th => th.textContent == '{heading}')"
        self.browser.value(f"{finder}.click()")

    def type(self, text: str) -> None:
        self.browser.value("(box => (box.focus(), box.select()))(links.querySelector('input'))")
        self.browser.call("Input.insertText", text=text)

    def test_it_sorts_filters_and_prints_and_text_stays_text(self) -> None:
        # 210 links are more than are shown at first.
        ends = [(a, b) for a in range(21) for b in range(a + 1, 21)]
        rows = [f"C-{i},R,npu{a},{b - 1},npu{b},{a},4,400G,3 m\n" for i, (a, b) in enumerate(ends)]
        self.file("plan.csv", HEADER + "".join(rows).replace("C-7,R", f"{HOSTILE},{HOSTILE}"))
        snapshot = self.recording()
        node = node_of(snapshot, "npu20")
        node["firmware"] = HOSTILE
        node["readings"][1]["fec_corrected_bits"][19] += 17 * 10**7
        suspects = [{"title": HOSTILE, "evidence": HOSTILE, "nodes": ["npu3"]}]
        test = {"schema": 1, "pattern": HOSTILE, "pairs": [{}], "suspects": suspects}
        options = ["--cluster-test", self.save(test, "test.json"), "-o", "page.html"]
        self.accept(self.save(snapshot), *options, status=1)

        profile = tempfile.TemporaryDirectory(prefix="ubtools-", dir="/tmp")
        self.addCleanup(profile.cleanup)
        self.browser = browser = Browser(Path(profile.name))
        self.addCleanup(browser.close)
        browser.open(self.dir / "page.html")
        self.assertEqual(browser.value("verdict.textContent"), "Failed (simulated)")
        self.assertIn("SIMULATED", browser.value("simulated.textContent"))
        marked = browser.value("[...topology.querySelectorAll('.fault')].map(t => t.textContent)")
        self.assertLessEqual({"npu20:19 ber-pre-fec", "npu3 suspect"}, set(marked))
        self.assertEqual(browser.value("topology.querySelectorAll('path.faulty').length"), 1)

        self.assertEqual(len(self.column("CABLE")), 200)
        self.assertEqual(self.column("CABLE")[:3], ["C-209", "C-0", "C-1"])
        self.click("BER BEFORE FEC")
        rates = [float(text) for text in self.column("BER BEFORE FEC")]
        self.assertEqual(rates, sorted(rates))
        self.click("BER BEFORE FEC")
        self.assertEqual(self.column("BER BEFORE FEC")[0], "1e-05")
        self.type("NPU20:19 failed")
        self.assertEqual(self.column("CABLE"), ["C-209"])
        self.type("<img &amp;'")
        self.assertIn(HOSTILE, self.column("CABLE"))

        shown = self.column("CABLE")
        count = "window.printed = links.querySelector('tbody').rows.length"
        browser.value(f"addEventListener('beforeprint', () => {count})")
        pdf = base64.b64decode(browser.call("Page.printToPDF", preferCSSPageSize=True)["data"])
        self.assertEqual(browser.value("printed"), 210)
        self.assertGreater(len(re.findall(rb"/Type /Page\b", pdf)), 6)
        self.assertEqual(self.column("CABLE"), shown)

        self.assertEqual(browser.value("[window.broken, document.images.length]"), [None, 0])
        self.assertEqual(browser.seen("Runtime.exceptionThrown"), [])
        self.assertEqual(browser.seen("Log.entryAdded"), [])
        self.assertEqual(len(browser.seen("Network.requestWillBeSent")), 1)

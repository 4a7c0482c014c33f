"""ubperf --baseline between two nodes, in simulated time so that nothing depends on the machine."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from support import ROOT, Argument, ProgramTest

# Written by ubperf 0.1.0 with this fabric, `-n 3000 -s 64,4K` and `-n 200 --latency`.
OLD = ROOT / "tests" / "data" / "ubperf-0.1.0"
PERF = ("ubperf", "-S", "soft:mesh:2", "npu1")
BANDWIDTH = (*PERF, "-n", 100, "-s", "4K")
LATENCY = (*PERF, "-n", 20, "--latency")


class Baseline(ProgramTest):
    def saved(self, document: Any, name: str = "old.json", **changes: Any) -> Path:
        results = [{**result, **changes} for result in document["results"]]
        return self.file(name, json.dumps({**document, "results": results}))

    def verdict(self, *command: Argument, status: int) -> Any:
        return self.json(*command, status=status)["results"][0]["baseline"]

    def test_the_same_run_passes_and_a_drop_fails(self) -> None:
        old = self.saved(self.json(*BANDWIDTH))
        text = self.out(*BANDWIDTH, "--baseline", old)
        self.assertIn("No regression from the baseline, in 1 result.", text)
        self.assertIn("MESSAGES/S", text)
        report = self.json(*BANDWIDTH, "--depth", 4, "--baseline", old, status=1)
        self.assertEqual(report["results"][0]["missed"], ["baseline"])
        self.assertEqual(report["baseline"]["regressed"], 1)
        self.assertLess(report["results"][0]["baseline"]["change_percent"], -40)

    def test_the_spread_and_the_tolerance_decide(self) -> None:
        run = self.json(*BANDWIDTH)
        rate = run["results"][0]["bits_per_second"]
        for factor, spread, options, status in (
            (0.5, 0, (), 0),
            (1.04, 0, (), 0),
            (1.1, 0, (), 1),
            (1.1, 5, (), 0),
            (1.2, 5, (), 1),
            (1.2, 0, ("--tolerance", 20), 0),
            (1.8, 900, (), 1),
        ):
            with self.subTest(factor=factor, spread=spread):
                old = self.saved(run, bits_per_second=factor * rate, spread_percent=spread)
                verdict = self.verdict(*BANDWIDTH, "--baseline", old, *options, status=status)
                self.assertEqual(verdict["regressed"], status == 1)
                self.assertAlmostEqual(verdict["change_percent"], 100 / factor - 100, delta=0.1)

    def test_several_baselines_add_how_they_differ(self) -> None:
        run = self.json(*BANDWIDTH)
        rate = run["results"][0]["bits_per_second"]
        for low, high, status in (1.0, 1.2, 0), (1.09, 1.11, 1):
            first = self.saved(run, "a.json", bits_per_second=low * rate)
            second = self.saved(run, "b.json", bits_per_second=high * rate)
            verdict = self.verdict(
                *BANDWIDTH, "--baseline", first, "--baseline", second, status=status
            )
            self.assertAlmostEqual(verdict["bits_per_second"] / rate, 1.1, places=3)

    def test_latency_regresses_upwards(self) -> None:
        run = self.json(*LATENCY)
        median = run["results"][0]["rtt_ns"]["p50"]
        for factor, status in (1, 0), (2, 0), (0.8, 1):
            old = self.saved(run, rtt_ns={"p50": factor * median})
            self.verdict(*LATENCY, "--baseline", old, status=status)

    def test_files_of_the_first_release(self) -> None:
        test = (*PERF, "-n", 3000, "-s", "4K", "--baseline", OLD / "bandwidth.json")
        self.assertLess(abs(self.verdict(*test, status=0)["change_percent"]), 2)
        self.verdict(*test, "--depth", 4, status=1)
        self.verdict(*LATENCY, "--baseline", OLD / "latency.json", status=0)

    def test_a_file_as_windows_saves_it(self) -> None:
        text = json.dumps(self.json(*BANDWIDTH), indent=2).replace("\n", "\r\n")
        for encoding in "utf-8-sig", "utf-16":
            self.verdict(*BANDWIDTH, "--baseline", self.file("a", text.encode(encoding)), status=0)

    def test_what_cannot_be_compared_never_passes(self) -> None:
        run = self.json(*BANDWIDTH)
        old = self.saved(run)
        for option in "--latency", "--op=read", "--flows=2", "-b", "--load", "--transport=ctp":
            self.refused("another kind of test", *BANDWIDTH, option, "--baseline", old)
        self.refused("none of this run's sizes", *PERF, "-n", 9, "-s", 64, "--baseline", old)
        whole = old.read_text()
        for reason, content in (
            ("another kind of test", json.dumps({**run, "simulated": False})),
            ("another kind of test", json.dumps({**run, "pattern": "all-reduce"})),
            ("has no results", json.dumps({**run, "results": []})),
            ("has no results", json.dumps({**run, "results": [7, {"size": 4096}]})),
            ("not the result of a test", '{"schema": 1, "sent": 5}'),
            ("not one whole JSON document", whole[:-9]),
            ("not one whole JSON document", whole + whole),
            ("not one whole JSON document", ""),
        ):
            self.refused(reason, *BANDWIDTH, "--baseline", self.file("bad.json", content))
        self.refused("No such file", *BANDWIDTH, "--baseline", "absent.json")
        self.refused("needs --baseline", *BANDWIDTH, "--tolerance", 3)

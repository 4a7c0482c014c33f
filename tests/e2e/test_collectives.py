"""ubperf's collectives, on hosts in network namespaces under Open MPI."""

from __future__ import annotations

import json
import os
import signal
import time
from typing import Any

from cluster import Cluster, needs_mpi
from support import Argument, ProgramTest

PERF = ("ubperf", "-S", "uboe", "--pattern")


class Usage(ProgramTest):
    def test_what_a_collective_cannot_do_is_refused_before_it_starts(self) -> None:
        for words, reason in (
            ("-s 17G", "from 1 to 16G"),
            ("--op read", "uses reliable writes"),
            ("--latency", "makes its own traffic"),
            ("--max-latency 1ms", "has no round trips"),
            ("--quick", "is for --pattern pairs"),
            ("-s 1M:16G", "needs a launcher"),
        ):
            self.refused(reason, *PERF, "all-reduce", *words.split())


@needs_mpi
class Collectives(ProgramTest):
    def run_on(self, cluster: Cluster, *words: Argument) -> Any:
        """On a crowded machine a healthy host may be slow, so the status only has to fit."""
        done = cluster.mpirun(*PERF, *words, "--json", status=None)
        report = json.loads(done.stdout)
        at_fault = (
            report["suspects"] or report["failure"] or any(r["missed"] for r in report["results"])
        )
        self.assertEqual(done.returncode, 1 if at_fault else 0, done.stderr)
        return report

    def assert_formulas(self, report: Any, factor: float) -> None:
        for result in report["results"]:
            rate = 8e9 * result["size"] / result["time_ns"]
            self.assertAlmostEqual(result["algorithm_bits_per_second"] / rate, 1, places=2)
            self.assertAlmostEqual(result["bus_bits_per_second"] / rate, factor, places=2)

    def test_all_reduce_adds_up_and_a_lossy_host_is_the_suspect(self) -> None:
        cluster = Cluster(self, 4)
        cluster.lose("h4", percent=10)
        report = self.run_on(cluster, "all-reduce", "-s", "1,1003,2M", "-n", 1, "--verify")
        rows = [(r["size"], r["count"], r["redop"], r["wrong"]) for r in report["results"]]
        self.assertEqual(
            rows, [(4, 1, "sum", 0), (1000, 250, "sum", 0), (2097152, 524288, "sum", 0)]
        )
        self.assert_formulas(report, 2 * 3 / 4)
        self.assertIn(["h4"], [suspect["nodes"] for suspect in report["suspects"]])

    def test_all_to_all_names_the_host_that_sends_slowly_and_misses_its_baseline(self) -> None:
        cluster = Cluster(self, 3)
        cluster.run("tc qdisc add dev wire root tbf rate 10mbit burst 64k latency 1s", "h2")
        result = {"size": 199968, "bus_bits_per_second": 1e9, "spread_percent": 1}
        old = {"schema": 1, "pattern": "all-to-all", "rank_count": 3, "results": [result]}
        baseline = self.file("old.json", json.dumps(old))
        report = self.run_on(
            cluster, "all-to-all", "-s", "8,16,200000", "-n", 2, "--baseline", baseline
        )
        rows = [(r["size"], r["count"], r["wrong"], r["missed"]) for r in report["results"]]
        self.assertEqual(rows, [(48, 4, None, []), (199968, 16664, None, ["baseline"])])
        self.assert_formulas(report, 2 / 3)
        slowest = report["slowest_rank"]
        self.assertEqual((slowest["name"], slowest["direction"]), ("h2", "sending"))
        self.assertEqual(len(report["neighbours"]), 6)

    def test_no_rank_sends_more_than_the_rate(self) -> None:
        words = ("all-reduce", "-s", "100K", "-n", 2, "--warmup", 0, "--rate", "20M", "--offload")
        report = self.run_on(Cluster(self, 2), *words)
        self.assertTrue(0 < report["results"][0]["bus_bits_per_second"] <= 20.1e6, report)
        self.assertTrue(all(0 < each["bits_per_second"] <= 20.1e6 for each in report["neighbours"]))

    def test_two_ranks_as_a_table_and_as_csv(self) -> None:
        cluster = Cluster(self, 2)
        self.env["NO_COLOR"] = "1"
        words = ("-s", "1M", "-n", 2, "--verify")
        text = cluster.mpirun(*PERF, "reduce-scatter", *words, status=None).stdout
        self.assertRegex(
            text, r"SIZE \(B\) +COUNT +TYPE +REDOP +ROOT +TIME \(us\) +ALGBW .* #WRONG"
        )
        self.assertRegex(text, r"1048576 +131072 +uint32 +sum +-1 ")
        self.assertRegex(text, r"Out of bounds values +0 OK")
        done = cluster.mpirun(
            *PERF, "all-gather", *words, "--csv", "--min-bandwidth", "9Tb/s", status=1
        )
        head, row = (line.split(",") for line in done.stdout.splitlines())
        fields = dict(zip(head, row))
        self.assertEqual(
            (fields["size"], fields["redop"], fields["wrong"]), ("1048576", "none", "0")
        )
        self.assertIn("is missed by the bus bandwidth", done.stderr)

    def test_a_rank_that_hangs_leaves_the_sizes_before(self) -> None:
        cluster = Cluster(self, 3)
        self.env["UBTOOLS_RANK_TIMEOUT"] = "3"
        cluster.limit("h2", "20mbit")
        run = cluster.start(*PERF, "all-gather", "-s", "48,16G", "-n", 1, "--json")
        # So many bytes are moved only for the second size.
        while int(cluster.run("cat /sys/class/net/wire/statistics/rx_bytes", "h2")) < 500_000:
            self.assertIsNone(run.poll())
            time.sleep(0.2)
        os.kill(cluster.pids("h3", "ubperf")[0], signal.SIGSTOP)
        report = json.loads(run.communicate()[0])
        self.assertNotEqual(run.returncode, 0)
        self.assertEqual([result["size"] for result in report["results"]], [48])
        self.assertEqual((report["complete"], report["lost_ranks"]), (False, ["h3"]))
        self.assertEqual((report["slowest_rank"], report["suspects"]), (None, None))

    def test_a_baseline_of_pairs_covers_every_size(self) -> None:
        small = {"size": 1024, "bits_per_second": 1e13}
        large = {"size": 4096, "bits_per_second": 1}
        pair = {"from": "h1", "target": "h2", **large, "results": [small, large]}
        old = self.file("old.json", json.dumps({"schema": 1, "pattern": "ring", "pairs": [pair]}))
        words = ("ring", "-s", "1K,4K", "-n", 5, "--baseline", old)
        report = Cluster(self, 2).json(*PERF, *words, status=1)
        self.assertEqual(
            report["baseline"], {"compared": 2, "regressed": 1, "unmatched": 2, "failure": None}
        )
        self.assertEqual([r["missed"] for r in report["pairs"][0]["results"]], [["baseline"], []])

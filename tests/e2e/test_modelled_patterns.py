"""ubperf --pattern without a launcher, and what a dry run says about collectives."""

import json
from typing import Any

from support import Argument, ProgramTest

LINK = 388.57e9  # 425 Gb/s x 120/128 x 4096/4200
CLOS = "clos:leaves=2,spines=2,hosts=3"


def links(report: Any) -> float:
    return float(report["results"][-1]["bus_bits_per_second"] / LINK)


class ModelledPatterns(ProgramTest):
    def model(self, pattern: str, *words: Argument, status: int = 0) -> Any:
        report = self.json("ubperf", "--pattern", pattern, *words, status=status)
        self.assertTrue(report["modelled"])
        self.assertEqual(bool(report["suspects"]), status == 1)
        return report

    def test_collectives_use_all_links_of_a_mesh(self) -> None:
        report = self.model("all-reduce", "-S", "soft:mesh:8", "-s", "4,32M")
        self.assertTrue(6.3 <= links(report) <= 7)
        self.assertEqual([result["wrong"] for result in report["results"]], [None, None])
        self.assertAlmostEqual(report["results"][0]["time_ns"], 14 * 272, delta=1)
        self.assertEqual(report["limit"]["equal_links"], 27)
        one_ring = self.model("all-gather", "-S", "soft:mesh:8", "--rings", 1)
        self.assertTrue(0.98 < links(one_ring) <= 1)
        self.assertTrue(12 <= links(self.model("reduce-scatter", "-S", "soft:mesh:8x8")) <= 14)
        self.assertTrue(7 <= links(self.model("all-to-all", "-S", "soft:mesh:8x8")) <= 7.875)
        board = self.model("all-reduce", "-S", "soft:ubmesh:rack", "--nodes", "npu[8-15]")
        self.assertEqual(board["results"][0]["rings"], 7)
        self.assertIn(
            "Modelled", self.out("ubperf", "-S", "soft:mesh:4", "--pattern", "all-reduce")
        )

    def test_five_senders_get_a_fifth_each(self) -> None:
        report = self.model("incast", "-S", f"soft:{CLOS}")
        rates = [round(pair["bits_per_second"] / LINK, 3) for pair in report["pairs"]]
        self.assertEqual(rates, [0.2] * 5)
        self.assertEqual(report["limit"]["ports"], ["leaf0:0", "host0:0"])
        self.assertEqual(len(self.model("pairs", "-S", f"soft:{CLOS}")["pairs"]), 30)
        self.model("ring", "-S", f"soft:{CLOS}", "--spray", "--expect", CLOS)
        self.json(
            "ubperf", "-S", f"soft:{CLOS}", "--pattern=incast", "--min-bandwidth=100G", status=1
        )

    def test_one_pair_agrees_with_packets(self) -> None:
        self.env["UBTOOLS_ROUTING"] = "all-paths"
        for words in ([], ["-s", 256], ["--latency"], ["--op", "read"], ["-b"], ["--spray"]):
            both = ["-S", "soft:mesh:4x4", "-n", 2000 if "-s" in words else 300, *words]
            real = self.json("ubperf", *both, "--from", "npu5", "npu0")["results"][0]
            modelled = self.model("incast", *both, "--nodes", "npu0,npu5")["pairs"][0]
            ratio = modelled["bits_per_second"] / real["bits_per_second"]
            self.assertAlmostEqual(ratio, 1, delta=0.07, msg=words)

    def test_a_narrow_link_is_named_also_from_a_snapshot(self) -> None:
        self.fabric("mesh:8")
        self.fault("npu2:4", "width=2")
        self.call("ubctl", "snapshot", "--window", "1ms", "-o", "now.json")
        for pattern in ("all-reduce", "all-to-all", "pairs"):
            report = self.model(pattern, "-S", "now.json", status=1)
            self.assertEqual(sorted(report["limit"]["ports"]), ["npu2:4", "npu5:2"])
            self.assertEqual(report["limit"]["equal_links"], 0)
            self.assertEqual(report["suspects"][0]["ports"], ["npu2:4", "npu5:2"])
            self.assertEqual(report["routes"], "tables")
            self.assertEqual(report, self.model(pattern, status=1))
        self.model("ring")

    def test_lost_links_and_routes_are_suspects_only_for_their_ranks(self) -> None:
        self.fabric("mesh:8")
        self.fault("npu2:4", "down")
        for words in ([], ["--expect", "mesh:8"]):
            report = self.model("all-reduce", *words, status=1)
            self.assertEqual([each["ports"] for each in report["suspects"]], [["npu2:4", "npu5:2"]])
            self.assertEqual(report["results"][0]["rings"], 6)
            self.model("all-reduce", "--nodes", "npu[0-4]", *words)
        self.fault("npu2:4", "up")
        self.fault("npu3", "route=npu4:none")
        for pattern in ("all-reduce", "all-to-all", "ring"):
            self.assertEqual(
                self.model(pattern, status=1)["suspects"][0]["nodes"], ["npu3", "npu4"]
            )

    def test_the_spare_takes_a_dead_npus_place(self) -> None:
        self.fabric("ubmesh:rack")
        whole = self.model("all-reduce", "-s", "1G")
        self.assertEqual(whole["rank_count"], 64)
        self.fault("npu9", "dead")
        report = self.model("all-reduce", "-s", "1G", status=1)
        self.assertEqual(report["absent"], [{"name": "npu9", "spare": "spare0"}])
        self.assertEqual(report["ranks"][9]["name"], "spare0")
        self.assertAlmostEqual(links(report) / links(whole), 4 / 14, delta=0.01)
        chosen = self.model("all-reduce", "-s", "1G", "--nodes", "npu[0-8,10-63],spare0")
        self.assertAlmostEqual(links(chosen), links(report), delta=0.05)
        for pattern, nodes in (("all-gather", "npu[8-15]"), ("ring", "npu[8-9]")):
            report = self.model(pattern, "--nodes", nodes, status=1)
            self.assertEqual([each["nodes"] for each in report["suspects"]], [["npu9"]])

    def test_what_a_snapshot_lacks_is_said(self) -> None:
        self.call("ubctl", "-S", f"soft:{CLOS}", "snapshot", "--window", "1ms", "-o", "all.json")
        snapshot = json.loads((self.dir / "all.json").read_text())

        def without(value: Any, word: str) -> Any:
            if isinstance(value, list):
                return [without(each, word) for each in value]
            if isinstance(value, dict):
                return {key: without(each, word) for key, each in value.items() if word not in key}
            return value

        self.file("bare.json", json.dumps(without(without(snapshot, "route"), "kbps")))
        report = self.model("all-reduce", "-S", "bare.json")
        self.assertEqual(report["routes"], "shortest paths")
        self.assertEqual(report["links_of_unknown_speed"], 10)
        snapshot["nodes"] = [node for node in snapshot["nodes"] if "host" in node["name"]]
        self.file("hosts.json", json.dumps(snapshot))
        self.refused("out of sight", "ubperf", "-S", "hosts.json", "--pattern", "all-reduce")
        self.assertEqual(
            self.model("ring", "-S", "hosts.json", "--nodes", "host[0-2]")["unseen_nodes"], 2
        )

    def test_bad_input_is_refused(self) -> None:
        for reason, words in (
            ("nobody", ["ring", "--nodes", "host0,nobody"]),
            ("is a switch", ["ring", "--nodes", "host0,leaf0"]),
            ("is a port", ["ring", "--nodes", "host0,host1:0"]),
            ("two endpoints", ["all-reduce", "--nodes", "host0,HOST0"]),
            ("--rings is for", ["all-to-all", "--rings", "2"]),
        ):
            self.refused(reason, "ubperf", "-S", f"soft:{CLOS}", "--pattern", *words)
        self.refused("--nodes and --rings", "ubperf", "-S", "uboe", "--pattern=ring", "--nodes=a,b")
        self.refused("--quick", "ubperf", "-S", "soft:mesh:17x17", "--pattern", "pairs")

    def test_a_dry_run_foretells_the_cost(self) -> None:
        self.fabric("mesh:8")
        costs = self.json("ubctl", "port", "disable", "-n", "npu2:4")["collectives"]
        self.assertEqual([cost["pattern"] for cost in costs], ["all-reduce", "all-to-all"])
        for key, status in (("before", 0), ("after", 1)):
            for cost in costs:
                foretold = cost[f"{key}_bus_bits_per_second"] / LINK
                self.assertAlmostEqual(
                    foretold, links(self.model(cost["pattern"], status=status)), 1
                )
            self.fault("npu2:4", "down")
        text = self.out("ubctl", "-S", f"soft:{CLOS}", "port", "disable", "-n", "leaf1:0")
        self.assertIn("could not run on all endpoints", text)

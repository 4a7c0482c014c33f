"""All-path routing in soft-ub, as the tools show it."""

from typing import Any

from support import Argument, ProgramTest

LINK = 388e9


class AllPaths(ProgramTest):
    def links_worth(self, *words: Argument) -> float:
        result = self.json("ubperf", "--from", "npu0", "npu1", "-t", 0.2, *words)["results"][0]
        self.assertEqual(result["retransmitted"], 0)
        self.assertLess(result["line_rate_percent"], 100)
        return float(result["bits_per_second"] / LINK)

    def paths(self, *words: Argument) -> list[Any]:
        return list(self.json("ubctl", *words, "trace", "npu0", "npu1")["paths"])

    def test_only_sprayed_traffic_under_all_paths_gets_more_than_a_link(self) -> None:
        self.assertLess(self.links_worth("-S", "soft:mesh:8", "--spray"), 1.01)
        self.assertEqual(len(self.paths("-S", "soft:mesh:8")), 1)
        self.env["UBTOOLS_ROUTING"] = "all-paths"
        self.assertLess(self.links_worth("-S", "soft:mesh:8"), 1.01)
        self.assertTrue(6 < self.links_worth("-S", "soft:mesh:8", "--spray") < 7.05)

    def test_the_split_follows_faults_and_a_snapshot_keeps_it(self) -> None:
        self.fabric("mesh:8", "--routing", "all-paths")
        self.assertEqual([path["virtual_lanes"] for path in self.paths()], [[0]] + [[0, 1]] * 6)
        self.fault("npu0:0", "down")
        self.fault("npu2:1", "width=1")
        paths = self.paths()
        shares = {
            path["ports"][0]: path["sprayed_percent"] for path in paths if path["sprayed_percent"]
        }
        self.assertAlmostEqual(shares.pop("npu0:1"), 100 * 0.25 / 5.25)
        self.assertEqual([round(share, 2) for share in shares.values()], [19.05] * 5)
        self.assertTrue(4.5 < self.links_worth("--spray") < 5.3)
        self.call("ubctl", "snapshot", "--window", "1ms", "-o", "now.json")
        self.assertEqual(self.paths("-S", "now.json"), paths)

    def test_a_second_hop_is_plain_ub_on_lane_1(self) -> None:
        self.fabric("mesh:4", "--routing", "all-paths")
        tap = self.start("ubdump", "--link", "npu2:1", "-c", 200, "-w", "l.pcap")
        assert tap.stderr
        self.assertIn(b"listening", tap.stderr.readline())
        while tap.poll() is None:
            self.links_worth("--spray")
        fields = ["ub.nth.scna", "ub.lph.vl", "ub.lph.rt", "ub.icrc.status"]
        rows = self.ubdump_fields(self.dir / "l.pcap", fields)
        seen = {tuple(int(row[field], 0) for field in fields) for row in rows if row[fields[3]]}
        # The acknowledgements of npu1, whose CNA is 2, are on their first hop here.
        self.assertEqual(seen - {(2, 0, 1, 1)}, {(1, 1, 1, 1)})
        lanes = self.json("ubctl", "counters", "npu2:1")["virtual_lanes"]
        self.assertGreater(lanes[1]["tx_packets"], 100)
        self.assertEqual(lanes[1]["rx_packets"], 0)

    def test_a_single_lane_has_a_credit_loop_also_in_a_snapshot(self) -> None:
        self.fabric("mesh:4", "--routing", "all-paths", "--virtual-lanes", 1)
        self.call("ubctl", "snapshot", "--window", "10ms", "-o", "now.json")
        for source in ("soft", "now.json"):
            health = self.json("ubctl", "-S", source, "health", "--window", "10ms", status=1)
            (finding,) = health["findings"]
            self.assertEqual(finding["check"], "credit-loop")
            self.assertIn("two virtual lanes", finding["advice"])

    def test_a_host_with_one_link_keeps_to_the_tables(self) -> None:
        trace = ["ubctl", "-S", "soft:clos:leaves=3,spines=2,hosts=2", "trace", "host0", "host5"]
        by_tables = self.json(*trace)
        self.env["UBTOOLS_ROUTING"] = "all-paths"
        self.assertEqual(self.json(*trace), by_tables)

    def test_sprayed_patterns_get_what_the_packets_get(self) -> None:
        self.env["UBTOOLS_ROUTING"] = "all-paths"
        two = ["ubperf", "-S", "soft:mesh:8", "--nodes", "npu[0-1]", "--pattern"]
        pair = self.json(*two, "incast", "--spray")["pairs"][0]
        rate = pair.get("results", [pair])[0]["bits_per_second"]
        self.assertAlmostEqual(rate / LINK, 7, delta=0.35)
        for words, links in ((["--spray"], 7), ([], 1)):
            result = self.json(*two, "all-reduce", "-s", "1G", *words)["results"][0]
            self.assertAlmostEqual(result["bus_bits_per_second"] / LINK, links, delta=0.05)

    def test_a_ring_of_background_load_uses_the_idle_links(self) -> None:
        self.fabric("mesh:4", "--routing", "all-paths")
        self.call("soft-ub", "load", "ring", "--level", 60)
        flits = []
        for port in ("npu0:0", "npu0:1"):
            rows = self.json("ubctl", "counters", port, "--window", "50ms")["counters"]
            flits += [row["per_second"] for row in rows if row["name"] == "tx_flits"]
        # The link to the next carries a third of one flow, and the other a third of two.
        self.assertAlmostEqual(flits[1] / flits[0], 2, delta=0.01)

    def test_wrong_settings_are_refused(self) -> None:
        self.refused("all-paths", "soft-ub", "run", "mesh:4", "--routing", "any")
        self.refused("second virtual lane", "soft-ub", "run", "mesh:4", "--virtual-lanes", 2)
        self.env["UBTOOLS_ROUTING"] = "any"
        self.refused("UBTOOLS_ROUTING is 'any'", "ubctl", "-S", "soft:mesh:4", "topo")

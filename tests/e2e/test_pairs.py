"""ubping --all, and ubperf's pairs, ring and incast."""

import csv
import io
import itertools
from typing import Any

from cluster import Cluster, needs_mpi
from support import ProgramTest, Terminal

CLOS = "clos:leaves=3,spines=2,hosts=2"
PING = ("ubping", "-S", "uboe", "--all")
PERF = ("ubperf", "-S", "uboe", "--pattern")


def ends(report: Any) -> list[tuple[str, str]]:
    return [(pair["from"], pair["target"]) for pair in report["pairs"]]


def named(report: Any) -> list[str]:
    """The suspects of loss and failure. Those of speed depend on the machine."""
    return [
        node
        for suspect in report["suspects"]
        if {"loss", "failure"} & set(suspect["symptoms"])
        for node in suspect["nodes"]
    ]


class Simulated(ProgramTest):
    def test_a_pair_has_the_keys_and_the_time_of_one_ping(self) -> None:
        source = ("ubping", "-S", f"soft:{CLOS}")
        report = self.json(*source, "--all", "-c", 3)
        self.assertEqual(
            ends(report), list(itertools.combinations(sorted(set(sum(ends(report), ()))), 2))
        )
        self.assertEqual((len(report["pairs"]), report["rounds"], report["suspects"]), (15, 5, []))
        one = self.json(*source, "-c", 3, "-i", 0, "host5")
        pair = report["pairs"][4]
        self.assertEqual(set(one) - set(pair), {"schema", "simulated"})
        self.assertEqual(set(one["rtt_ns"]), set(pair["rtt_ns"]))
        self.assertEqual((pair["target"], pair["received"]), ("host5", 3))
        self.assertAlmostEqual(pair["rtt_ns"]["min"], one["rtt_ns"]["min"], delta=20)

    def test_no_endpoint_is_left_out(self) -> None:
        report = self.json("ubping", "-S", "soft:mesh:9x9", "--all", "-c", 1)
        self.assertEqual(len(set(ends(report))), 81 * 80 // 2)
        report = self.json("ubping", "-S", "soft:mesh:5", "--all", "--quick", "-c", 1)
        self.assertEqual(ends(report), [("npu0", "npu2"), ("npu0", "npu4"), ("npu1", "npu3")])

    def test_flows_find_one_of_two_equal_paths(self) -> None:
        self.fabric(CLOS)
        self.fault("spine1:0", "loss=0.5")
        report = self.json("ubping", "--all", "-c", 32, "--expect", CLOS, status=1)
        (suspect,) = report["suspects"]
        self.assertIn("spine1:0", suspect["ports"])
        for pair in report["pairs"]:
            crosses = pair["from"] in ("host0", "host1") and pair["target"] != "host1"
            self.assertEqual(pair["bad"], crosses, pair)
            self.assertTrue(not crosses or 0 < pair["retry"]["loss_percent"] < 75, pair)

    def test_links_of_few_pairs_get_enough_echoes_for_a_loss_of_1_percent(self) -> None:
        source = ("ubping", "-S", "soft:mesh:4", "--all")
        report = self.json(*source)
        self.assertEqual({pair["sent"] for pair in report["pairs"]}, {344})
        self.assertEqual((report["unseen_loss_percent"], report["unused_ports"]), (0.67, []))
        # 0.1 x 0.1 of all runs pass both crossings of one echo.
        self.assertEqual(self.json(*source, "-c", 1)["unseen_loss_percent"], 90)
        report = self.json(*source, "--quick")
        self.assertEqual((report["used_link_count"], report["unused_link_count"]), (2, 4))
        self.assertEqual(report["unused_ports"][:2], ["npu0:0", "npu1:0"])

    def test_route_tables_place_a_loss_where_routes_are_not_the_shortest(self) -> None:
        self.fabric("torus:5x5")
        self.fault("npu0:0", "loss=0.05")
        report = self.json("ubping", "--all", "-c", 32, status=1)
        (suspect,) = report["suspects"]
        self.assertEqual((suspect["ports"][0], suspect["alternatives"]), ("npu0:0", 1))
        self.assertEqual((report["routes"], suspect["detour_pairs"]), ("tables", 0))

    def test_csv_keeps_the_suspects_out_of_its_rows(self) -> None:
        self.fabric("mesh:3")
        self.fault("npu0:0", "loss=0.5")
        done = self.call("ubping", "--all", "--csv", status=1)
        rows = list(csv.DictReader(io.StringIO(done.stdout)))
        self.assertEqual([row["bad"] for row in rows], ["true", "false", "false"])
        self.assertIn("npu0:0", done.stderr)

    def test_echoes_that_all_come_too_late_do_not_pass(self) -> None:
        self.call("ubping", "-S", "soft:mesh:3", "--all", "-c", 2, "-W", "100ns", status=1)

    def test_the_heat_map_fits_the_terminal(self) -> None:
        terminal = Terminal(self, width=40)
        terminal.press("ubping -S soft:mesh:6x6 --all -c 1", "Enter")
        screen = terminal.expect("No suspect")
        self.assertRegex(screen, r"npu34 +\d{18}  34\n")
        self.assertIn("A cell is the worst of 2 by 2", screen)

    def test_misuse(self) -> None:
        self.refused("are for --all", "ubping", "-S", "soft:mesh:3", "--quick", "npu1")
        self.refused("launcher", *PING)
        self.refused("absent.csv", "ubping", "-S", "soft:mesh:3", "--all", "--expect", "absent.csv")
        self.refused("--histogram", *PERF, "ring", "--histogram")


@needs_mpi
class Launched(ProgramTest):
    def test_ping_names_the_host_that_gets_nothing(self) -> None:
        cluster = Cluster(self, 4)
        cluster.lose("h3")
        report = cluster.json(*PING, "-c", 8, "-W", 0.5, status=1)
        self.assertEqual(ends(report), list(itertools.combinations(cluster.hosts, 2)))
        self.assertEqual(named(report), ["h3"])
        for pair in report["pairs"]:
            if "h3" in (pair["from"], pair["target"]):
                self.assertEqual((pair["received"], pair["retry"]["received"]), (0, 0))

    def test_pairs_go_both_ways_with_every_size(self) -> None:
        cluster = Cluster(self, 3)
        options = ("-n", 4, "-s", "1K,16K", "--op", "send", "--verify", "--flows", 2)
        report = cluster.json(*PERF, "pairs", *options, "--min-bandwidth", "900Tb/s", status=1)
        self.assertEqual(ends(report), list(itertools.permutations(cluster.hosts, 2)))
        self.assertEqual(named(report), [])
        self.assertIn(report["slowest_rank"]["name"], cluster.hosts)
        for pair in report["pairs"]:
            results = [(r["size"], r["operations"], r["verified"]) for r in pair["results"]]
            self.assertEqual(results, [(1024, 8, True), (16384, 8, True)])
            self.assertEqual(pair["bits_per_second"], pair["results"][1]["bits_per_second"])
            self.assertEqual(pair["results"][0]["missed"], ["min-bandwidth"])

    def test_a_slow_link_is_not_overrun(self) -> None:
        cluster = Cluster(self, 2)
        for host in cluster.hosts:
            cluster.limit(host, "100mbit")
        report = cluster.json(*PERF, "pairs", "-n", 40)
        # A stalled host may resend a few of the 640 packets. An overrun queue cost 50 to 300.
        self.assertLess(min(pair["retransmitted"] for pair in report["pairs"]), 10)

    def test_a_plans_links_that_no_pair_uses_are_counted(self) -> None:
        cluster = Cluster(self, ["npu0", "npu1", "npu2"])
        report = cluster.json(*PING, "--expect", "mesh:4", status=None)
        self.assertEqual((report["complete"], report["routes"]), (True, "shortest paths"))
        self.assertEqual((report["used_link_count"], report["unused_link_count"]), (3, 3))

    def test_incast_gives_each_senders_share(self) -> None:
        cluster = Cluster(self, 3)
        text = cluster.mpirun(*PERF, "incast", "-n", 8, status=None).stdout
        self.assertTrue(text.startswith("write bandwidth over rtp, incast\n"), text)
        rows = [line.split() for line in text.splitlines() if " 65536 " in line]
        self.assertEqual([row[:2] for row in rows], [["h2", "h1"], ["h3", "h1"]])
        self.assertAlmostEqual(sum(float(row[5].rstrip("%")) for row in rows), 100, delta=0.2)

    def test_an_incasts_total_is_no_more_than_its_link_carries(self) -> None:
        cluster = Cluster(self, 3)
        cluster.limit("h1", "200mbit")
        report = cluster.json(*PERF, "incast", "-t", 0.1, status=None)
        # The bucket's burst, and ranks that leave the barrier apart, may add a little.
        self.assertLess(report["total_bits_per_second"], 230e6)

    def test_a_ring_of_two_answers_sends_both_ways(self) -> None:
        cluster = Cluster(self, 2)
        report = cluster.json(*PERF, "ring", "-n", 20, "--latency", "--op", "send", status=None)
        self.assertEqual(ends(report), [("h1", "h2"), ("h2", "h1")])
        self.assertEqual([pair["rtt_ns"]["samples"] for pair in report["pairs"]], [20, 20])

"""Host lists, the verdict for a job's nodes, and the endpoints to drain."""

import json
import random
import shutil
import unittest

from support import ProgramTest

# Each leaf has hosts on its ports 0 and 1, and the spines on 2 and 3.
CLOS = "clos:leaves=3,spines=2,hosts=2"
STATUSES = ["ok", "warning", "critical", "unknown"]


class Judging(ProgramTest):
    def health(self, status, *options):
        return self.json("ubctl", "health", "-w", 0.02, *options, status=STATUSES.index(status))

    def assert_drain(self, hostlist, plan, status="critical"):
        """With and without a plan."""
        for options in [], ["--expect", plan]:
            self.assertEqual(self.health(status, *options)["drain_hostlist"], hostlist, options)

    def assert_job(self, nodes, status, plan):
        for options in [], ["--expect", plan]:
            health = self.health(status, "--nodes", nodes, *options)
        return health


class HostLists(ProgramTest):
    def names(self, source, hostlist):
        return [
            node["name"] for node in self.json("ubctl", "-S", source, "list", hostlist)["nodes"]
        ]

    def test_ranges_padding_brackets_and_machines(self):
        hosts = ["r1n08", "r1n09", "r1n10", "r2n09", "node7-npu0", "node7-npu1", "a[1], b"]
        plan = self.file("c.csv", "".join(f'"{name}",0,leaf,{i}\n' for i, name in enumerate(hosts)))
        for hostlist, names in {
            "r1n[08-10]": hosts[:3],
            "R[2,1]n[09] r1n09,,": ["r2n09", "r1n09"],
            "node7.example.org": hosts[4:6],
            "node[7]-npu[1]": ["node7-npu1"],
            "a[1], b": ["a[1], b"],
        }.items():
            self.assertEqual(self.names(f"soft:{plan}", hostlist), names)

    def test_bad_lists_are_refused(self):
        for hostlist, reason in {
            "npu[0-1": "brackets do not match",
            "npu0]": "brackets do not match",
            "npu[1-0]": "rising ranges",
            "npu[]": "rising ranges",
            "npu[0,a]": "rising ranges",
            "npu[0-99999999999999999999]": "rising ranges",
            "npu[0-999][0-999][0-999]": "at most 262144 names",
            "n" + "[1]" * 200: "too long",
            ",": "empty",
            "npu[0-2]": "no node is called 'npu2'",
        }.items():
            self.refused(reason, "ubctl", "-S", "soft:mesh:2", "ports", hostlist)

    def test_every_program_takes_them(self):
        self.fabric(CLOS)
        self.refused("leaf3", "soft-ub", "fault", "leaf[2-3]:2", "down")
        self.fault("leaf[0-1]:3", "width=1")
        ports = self.json("ubctl", "ports", "leaf[0-2]", "--degraded")["ports"]
        self.assertEqual([port["port"] for port in ports], ["leaf0:3", "leaf1:3"])
        self.assertEqual(self.json("ubctl", "ports", "--down")["ports"], [])
        forecast = self.json("ubctl", "port", "disable", "-n", "leaf1:[2-3]")
        self.assertLessEqual({"host2", "host3"}, set(forecast["cut_off"]))
        shown = self.out("ubctl", "show", "host[4-5]").splitlines()
        self.assertEqual([line for line in shown if line[:2] == "=="], ["== host4", "== host5"])
        self.refused("stands for 2", "ubctl", "trace", "host0", "host[1-2]")
        frame = self.json("ubtop", "-n", 1, "-i", 0.02, "--search", "leaf[0-1]:3,host1")
        self.assertEqual({row["port"] for row in frame["ports"]}, {"leaf0:3", "leaf1:3", "host1:0"})
        self.call("soft-ub", "load", "incast", "--to", "host[3,5]")
        busiest = self.json("ubctl", "counters", "host[0-5]", "-w", 0.05, "--sort", "rx")["ports"]
        self.assertEqual({port["port"] for port in busiest[:2]}, {"host3:0", "host5:0"})

    @unittest.skipUnless(shutil.which("scontrol"), "needs Slurm's scontrol")
    def test_folding_and_expanding_agree_with_slurm(self):
        settings = "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\n"
        self.env["SLURM_CONF"] = str(self.file("slurm.conf", settings))
        chance = random.Random(1)
        forms = ["n{}", "cn{:03}", "r1n{:02}", "r10n{}", "gpu{}x"]
        hosts = {chance.choice(forms).format(chance.randrange(90, 110) % 105) for _ in range(90)}
        rows = "".join(f"{name},0,leaf,{i}\n" for i, name in enumerate(sorted(hosts)))
        source = f"soft:{self.file('c.csv', rows)}"
        folded = self.out("ubctl", "-S", source, "topo", "--format", "slurm").split("Nodes=")[1]
        expanded = self.out("scontrol", "show", "hostnames", folded.strip()).split()
        self.assertEqual(sorted(expanded), sorted(hosts))
        self.assertEqual(self.out("scontrol", "show", "hostlist", ",".join(expanded)), folded)
        self.assertEqual(self.names(source, folded), expanded)


class Counters(ProgramTest):
    def ports(self, *options):
        return [port["port"] for port in self.json("ubctl", "counters", *options)["ports"]]

    def test_only_ports_with_errors_and_the_worst_first(self):
        self.fabric(CLOS)
        self.assertIn("None of the 24 ports", self.out("ubctl", "counters", "--errors"))
        self.fault("host1:0", "down", "up")
        self.fault("host4:0", "down", "up", "down", "up")
        self.assertEqual(
            self.ports("--errors", "--sort", "errors"), ["host4:0", "leaf2:0", "host1:0", "leaf0:1"]
        )
        self.fault("host2:0", "ber=1e-4")
        self.assertEqual(self.ports("--errors", "-w", 0.05), ["host2:0", "leaf1:0"])
        self.assertEqual(self.ports("host[0-5]", "--sort", "ber")[0], "host2:0")


class Jobs(Judging):
    def test_only_the_paths_between_the_nodes_count(self):
        self.fabric(CLOS)
        coverage = self.assert_job("host[0,2]", "ok", CLOS)["coverage"]
        self.assertEqual(set(coverage.values()), {6})
        self.fault("leaf1:2", "width=1")
        self.fault("host5:0", "down")
        self.assertEqual(len(self.assert_job("host[0,2]", "warning", CLOS)["findings"]), 1)
        health = self.assert_job("host[2-3]", "ok", CLOS)
        self.assertEqual((health["findings"], health["drain"]), ([], []))
        self.assertEqual(health["findings_elsewhere"], 2)
        self.assertEqual(health["coverage"]["links_judged"], 2)
        self.assertNotIn("finding{", self.out("ubctl", "metrics", "-w", 0.02, "--nodes", "host2"))
        self.assertEqual(self.assert_job("host[0,5]", "critical", CLOS)["drain"], ["host5"])

    def test_a_narrow_link_elsewhere_does_not_loosen_the_proven_error_rate(self):
        self.fabric(CLOS)
        self.fault("host5:0", "width=1")

        def bound_times_window(health):
            return health["ber_after_fec_bound"] * health["window_ns"]

        ours = self.health("ok", "--nodes", "host[0-1]", "-w", 0.5)
        whole = self.health("warning", "-w", 0.5)
        self.assertGreater(bound_times_window(whole), 2 * bound_times_window(ours))

    def test_what_is_down_and_would_have_been_on_a_path_counts(self):
        self.fabric(CLOS)
        self.fault("leaf1:2", "down")
        self.assert_job("host[0,2]", "critical", CLOS)
        self.assert_job("host[0,4]", "ok", CLOS)
        self.fault("leaf1:2", "up")
        self.fault("spine1", "dead")
        self.assert_job("host[0,4]", "critical", CLOS)
        self.assert_job("host[0-1]", "ok", CLOS)

    def test_routes_go_before_the_shortest_paths(self):
        self.fabric(CLOS)
        self.fault("leaf0:3", "width=1")
        self.health("warning", "--nodes", "host[0,2]")
        self.fault("leaf0", "route=host2:2")
        self.fault("leaf1", "route=host0:2")
        self.health("ok", "--nodes", "host[0,2]")

    def test_a_node_that_is_not_found_or_silent_is_never_ok(self):
        self.fabric(CLOS)
        health = self.assert_job("host[0,9]", "unknown", CLOS)
        self.assertIn("host9, which is not found", health["summary"])
        self.assertEqual(health["coverage"]["nodes_expected"], 2)
        self.fault("host4", "silent")
        self.assert_job("host[0,4]", "unknown", CLOS)
        self.assert_job("host[0,2]", "ok", CLOS)
        self.assertIsNone(self.health("unknown", "--nodes", "host[0")["drain"])
        self.assertIn("No such file", self.health("unknown", "--nodes", "no.json")["summary"])

    def test_a_dead_neighbour_in_a_mesh_is_elsewhere(self):
        self.fabric("mesh:4x4")
        self.fault("npu5", "dead")
        self.assert_job("npu[0-3]", "ok", "mesh:4x4")
        self.assert_job("npu[1,4]", "critical", "mesh:4x4")
        self.assertEqual(self.assert_job("npu5", "critical", "mesh:4x4")["drain"], ["npu5"])

    def test_a_state_keeps_what_is_elsewhere(self):
        self.fabric(CLOS)
        self.fault("host5:0", "width=1")
        first = self.health("warning", "--state", "s")["findings"][0]["first_seen_ns"]
        self.health("ok", "--state", "s", "--nodes", "host0")
        self.assertEqual(
            self.health("warning", "--state", "s")["findings"][0]["first_seen_ns"], first
        )

    def test_a_rank_table_and_machines_of_several_npus(self):
        npus = [f"node{host}-npu{npu}" for host in (7, 8) for npu in (0, 1)]
        self.fabric(self.file("c.csv", "".join(f"{n},0,leaf,{i}\n" for i, n in enumerate(npus))))
        self.fault("node8-npu1:0", "width=1")
        health = self.health("warning", "--nodes", "node[7-8]")
        self.assertEqual((health["drain"], health["drain_hostlist"]), (["node8-npu1"], "node8"))
        for device, status in (0, "ok"), (1, "warning"), (2, "unknown"):
            servers = [
                {"server_id": "node7", "device": [{"device_id": "0", "rank_id": "0"}]},
                {"server_id": "node8", "device": [{"device_id": str(device), "rank_id": "1"}]},
            ]
            self.file("ranks.json", json.dumps({"version": "1.0", "server_list": servers}))
            self.health(status, "--nodes", "ranks.json")


class Drain(Judging):
    def test_redundant_links_and_spines_drain_nobody(self):
        self.fabric(CLOS)
        self.assert_drain("", CLOS, "ok")
        self.fault("leaf1:2", "down")
        self.fault("leaf2:3", "width=1")
        self.assert_drain("", CLOS)
        self.fault("spine0", "dead")
        self.assert_drain("", CLOS)
        self.assertEqual(self.out("ubctl", "health", "-w", 0.02, "--drain"), "")

    def test_a_dead_leaf_drains_its_hosts(self):
        self.fabric(CLOS)
        self.fault("leaf1", "dead")
        self.assert_drain("host[2-3]", CLOS)
        self.assertEqual(
            self.out("ubctl", "health", "-w", 0.02, "--drain", status=2), "host[2-3]\n"
        )
        self.assertIn("Drain: host[2-3]", self.out("ubctl", "health", "-w", 0.02, status=2))

    def test_a_partition_drains_the_smaller_side_even_if_it_is_ours(self):
        self.fabric(CLOS)
        self.fault("leaf2:2", "down")
        self.fault("leaf2:3", "down")
        self.assert_drain("host[4-5]", CLOS)
        self.fault("leaf2:[2-3]", "up")
        self.fault("leaf0:2", "down")
        self.fault("leaf0:3", "down")
        self.assert_drain("host[0-1]", CLOS)

    def test_an_endpoints_own_link_drains_it_and_other_warnings_do_not(self):
        self.fabric(CLOS)
        self.fault("host1", "firmware=old")
        self.fault("host2:0", "down", "up")
        self.assert_drain("", CLOS, "warning")
        self.fault("host3:0", "width=2")
        self.assert_drain("host3", CLOS, "warning")
        self.assertEqual(self.health("warning", "--skip", "link-width")["drain"], [])

    def test_an_acknowledged_fault_still_drains(self):
        self.fabric(CLOS)
        self.fault("host[3,5]:0", "width=1")
        self.health("warning", "--state", "s")
        self.call("ubctl", "ack", "--state", "s", "host3:0", "--for", "1h", "--why", "ordered")
        health = self.health("ok", "--state", "s", "--nodes", "host[2-3]")
        self.assertEqual(health["drain"], ["host3"])
        self.assertEqual([each["ports"][0] for each in health["findings"]], ["host3:0"])
        drain = self.out("ubctl", "health", "-w", 0.02, "--state", "s", "--drain", status=2)
        self.assertEqual(drain, "host[3,5]\n")

    def test_what_is_unknown_is_neither_drained_nor_fit(self):
        self.fabric(CLOS)
        self.fault("host1", "firmware=old")
        self.fault("host4", "silent")
        self.assertEqual(self.out("ubctl", "health", "-w", 0.02, "--drain", status=3), "")

    def test_in_a_mesh_a_link_drains_both_ends_and_a_dead_npu_only_itself(self):
        self.fabric("mesh:4x4")
        self.fault("npu5", "dead")
        self.assert_drain("npu5", "mesh:4x4")
        self.fault("npu0:0", "down")
        self.assert_drain("npu[0-1,5]", "mesh:4x4")


class Topology(ProgramTest):
    def lines(self, topology):
        text = self.out("ubctl", "-S", f"soft:{topology}", "topo", "--format", "slurm")
        return [line.replace("SwitchName=", "") for line in text.splitlines() if line[0] != "#"]

    def test_a_clos_is_its_own_tree(self):
        self.assertEqual(
            self.lines("clos:leaves=2,spines=2,hosts=4"),
            ["leaf0 Nodes=host[0-3]", "leaf1 Nodes=host[4-7]"]
            + ["spine0 Switches=leaf[0-1]", "spine1 Switches=leaf[0-1]"],
        )

    def test_a_mesh_gets_a_switch_for_each_board_and_one_above(self):
        self.assertEqual(
            self.lines("mesh:4x2"),
            ["ub-board0 Nodes=npu[0-3]", "ub-board1 Nodes=npu[4-7]"]
            + ["ub-top0 Switches=ub-board[0-1]"],
        )

    def test_rails_list_machines(self):
        rows = [f"node{n}-npu{r},0,leaf{r},{n}\n" for n in range(3) for r in range(2)]
        rows += [f"leaf{r},3,spine0,{r}\n" for r in range(2)]
        self.assertEqual(
            self.lines(self.file("c.csv", "".join(rows))),
            ["leaf0 Nodes=node[0-2]", "leaf1 Nodes=node[0-2]", "spine0 Switches=leaf[0-1]"],
        )

    def test_a_name_that_is_no_hosts_is_refused(self):
        source = f"soft:{self.file('c.csv', 'my host,0,leaf0,0')}"
        self.refused("name for my host", "ubctl", "-S", source, "topo", "--format=slurm", "-o", "t")
        self.assertFalse((self.dir / "t").exists())

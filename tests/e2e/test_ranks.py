"""Starting under a launcher: names, devices, and runs that end early."""

from __future__ import annotations

import json
import os
import shutil
import signal
import unittest
from pathlib import Path
from typing import Any

from cluster import MPIRUN, Cluster, needs_mpi
from support import BUILD, Argument, ProgramTest

PING = ("ubping", "-S", "uboe", "--all", "--quick")
# The first size is soon measured, and the second takes far longer than any test here.
ENDLESS = ("ubperf", "-S", "uboe", "--pattern", "all-reduce", "-s", "8,16M", "-n", 100, "--json")


def column(report: Any, key: str) -> list[Any]:
    return [rank[key] for rank in report["ranks"]]


class WithoutMpi(ProgramTest):
    def test_without_a_launcher_it_says_how_to_start(self) -> None:
        self.refused("mpirun -H", *PING)
        self.env["SLURM_PROCID"] = "0"  # as in a batch script, outside srun
        self.refused("mpirun -H", "ubperf", "-S", "uboe", "--pattern", "ring")

    def test_without_the_module_it_says_how_to_build_it(self) -> None:
        shutil.copy(BUILD / "lib" / "libubtools.so.1", self.dir)
        self.env.update(LD_LIBRARY_PATH=str(self.dir), PMI_RANK="0", PMI_SIZE="2")
        self.refused("MPICC", *PING)

    def test_no_program_links_mpi(self) -> None:
        self.assertNotIn("libmpi", self.out("ldd", *(BUILD / "bin").iterdir()))


@needs_mpi
class Joining(ProgramTest):
    def test_hosts_are_named_as_planned_and_may_share_an_address(self) -> None:
        cluster = Cluster(self, ["node1.example", "node2"])
        plan = self.file("plan.csv", "node,port,peer,peer_port\nNODE1,0,s,0\nnode2.example,0,s,1\n")
        hosts = ["node1.example", "node1.example", "node2"]
        options = ("--mca", "orte_keep_fqdn_hostnames", 1)
        report = cluster.json(*options, *PING[:-1], "--expect", plan, hosts=hosts, by_agent=True)
        self.assertEqual(column(report, "name"), ["NODE1#0", "NODE1#1", "node2.example"])
        self.assertEqual(column(report, "address"), ["10.77.0.1", "10.77.0.1", "10.77.0.2"])
        self.assertTrue(report["complete"])

    def test_of_several_networks_it_takes_one_that_reaches_the_others(self) -> None:
        cluster = Cluster(self, 2)
        cluster.add_network("second", "10.78")
        for host in cluster.hosts:
            cluster.run("ip link add docker0 index 500 up type bridge", host)
            cluster.run("ip address add 172.17.0.1/16 dev docker0", host)
        report = cluster.json(*PING)
        self.assertEqual(column(report, "name"), ["h1", "h2"])
        self.assertEqual(column(report, "address"), ["10.77.0.1", "10.77.0.2"])
        report = cluster.json(*PING, "--device", "second")
        self.assertEqual(column(report, "address"), ["10.78.0.1", "10.78.0.2"])

    def test_one_host_needs_only_loopback(self) -> None:
        cluster = Cluster(self, 0)
        cluster.run("ip link delete wire")
        assert MPIRUN
        command: list[Argument] = [*cluster.enter, MPIRUN, "--mca", "btl", "self,vader", "-np", 3]
        report = self.json(*command, *PING)
        self.assertEqual([name[-2:] for name in column(report, "name")], ["#0", "#1", "#2"])
        self.assertEqual(len(set(column(report, "address"))), 3)
        if (BUILD / "lib" / "ubtools" / "urma.so").exists():
            self.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
            ring = ("ubperf", "-S", "hw", "--pattern", "all-reduce", "-s", 64, "-n", 2, "--verify")
            report = self.json(*command, "soft-ub", "exec", "--", *ring)
            self.assertEqual(column(report, "device"), ["softub0"] * 3)
            self.assertEqual(len(set(column(report, "address"))), 3)

    def test_a_rank_that_cannot_open_its_device_is_named_once(self) -> None:
        cluster = Cluster(self, 3)
        cluster.add_network("second", "10.78")
        cluster.run("ip link set second down", "h2")
        done = cluster.mpirun(*PING, "--device", "second", "--json", status=2)
        self.assertEqual(done.stderr.count("ubping: h2: no interface second"), 1, done.stderr)
        self.assertEqual(json.loads(done.stdout)["lost_ranks"], ["h2"])

    @unittest.skipUnless(shutil.which("mpiexec.mpich"), "needs MPICH's launcher")
    def test_another_mpis_launcher_is_named_once(self) -> None:
        done = self.call(*Cluster(self, 0).enter, "mpiexec.mpich", "-np", 2, *PING, status=2)
        self.assertEqual(done.stderr.count("is built for Open MPI, and was started by"), 1)


@needs_mpi
class Losing(ProgramTest):
    def lose(self, host: str, number: int, status: int) -> None:
        cluster = Cluster(self, 3)
        run = cluster.start(*ENDLESS)
        self.wait_for(lambda: cluster.pids(host, "ubperf"), "the rank")
        (pid,) = cluster.pids(host, "ubperf")

        def has_begun_second_size() -> bool:
            counters = Path(f"/proc/{pid}/net/dev").read_text().split("wire:")[1].split()
            return int(counters[0]) > 2 << 20

        self.wait_for(has_begun_second_size, "the second size")
        os.kill(pid, number)
        out, err = run.communicate(timeout=60)
        self.assertEqual(run.returncode, status, err.decode())
        report = json.loads(out)
        self.assertEqual((report["complete"], report["lost_ranks"]), (False, [host]))
        self.assertEqual(len(report["results"]), 1)
        self.assertEqual(err.decode().count(f"ubperf: {host} no longer answers"), 1)

    def test_a_rank_that_dies(self) -> None:
        self.lose("h3", signal.SIGKILL, status=128 + signal.SIGKILL)

    def test_rank_0_that_dies(self) -> None:
        self.lose("h1", signal.SIGKILL, status=128 + signal.SIGKILL)

    def test_rank_0_that_hangs(self) -> None:
        self.env["UBTOOLS_RANK_TIMEOUT"] = "2s"
        self.lose("h1", signal.SIGSTOP, status=1)

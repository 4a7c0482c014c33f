"""Hosts in network namespaces on one bridge, and a launcher for them. It needs no root.

    cluster = Cluster(self, 4)  # h1 to h4, at 10.77.0.1 to 10.77.0.4 on their interface `wire`
    cluster.lose("h3", percent=20)
    report = cluster.json("ubping", "-S", "uboe", "--all", status=1)
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import unittest
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from network import OWN_USER
from support import BUILD, Argument, ProgramTest

MODULE = BUILD / "lib" / "ubtools" / "mpi.so"
SEARCHED = f"{os.environ['PATH']}:/usr/lib64/openmpi/bin"
MPIRUN = shutil.which("mpirun.openmpi", path=SEARCHED) or shutil.which("mpirun", path=SEARCHED)
SUBNET = "10.77.0.0/16"

# Without these, Open MPI spends a second of each rank looking for hardware.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_osc": "^ucx,rdma,sm",
    "OMPI_MCA_coll": "basic,libnbc,self",
    "HWLOC_COMPONENTS": "-gl,-opencl,-pci,-linuxio,-x86",
    "HWLOC_PLUGINS_PATH": "/nonexistent",
    # MPI frees little of what it allocates.
    "ASAN_OPTIONS": "exitcode=99:handle_sigill=1:handle_sigtrap=1:detect_leaks=0",
}
# Ranks reach the mpirun that started them over loopback, unless they are told otherwise.
ACROSS_NAMESPACES = {
    "PMIX_MCA_ptl_tcp_remote_connections": "1",
    "PMIX_MCA_ptl_tcp_if_include": SUBNET,
}

# As ssh would: the first argument is a host, and the rest a command line.
AGENT = """#!/bin/sh
host=$1; shift
exec ip netns exec "$host" unshare -u sh -c "hostname $host; $*"
"""


@cache
def has_open_mpi() -> bool:
    if not MODULE.exists() or not MPIRUN:
        return False
    return "libmpi.so.40" in subprocess.check_output(["ldd", MODULE], text=True)


needs_mpi = unittest.skipUnless(has_open_mpi(), "needs the MPI module, built with Open MPI")


class Cluster:
    """`hosts` is a number of them, or their names. The launcher is on the bridge itself."""

    def __init__(self, test: ProgramTest, hosts: int | Sequence[str], mtu: int = 9000) -> None:
        self.test = test
        self.mtu = mtu
        self.hosts = [f"h{n + 1}" for n in range(hosts)] if isinstance(hosts, int) else list(hosts)
        own = ["unshare", "-rnm" if OWN_USER else "-nm"]
        holder = test.start(*own, "sh", "-ec", "mount -t tmpfs none /run; echo; exec cat")
        assert holder.stdout
        test.assertEqual(holder.stdout.readline(), b"\n", "no network namespace can be made")
        self.enter: list[Argument] = ["nsenter", "-t", holder.pid, "-n", "-m", f"--wd={test.dir}"]
        self.enter += ["-U", "--preserve-credentials"] if OWN_USER else []
        test.env.update(OPEN_MPI, TMPDIR=str(test.dir))
        self.run("ip link set lo up")
        self.add_network("wire", "10.77")
        self.run("ip address add 10.77.255.254/16 dev wire")

    def run(self, script: str, host: str | None = None) -> str:
        """Runs shell commands on a host, or else beside the bridge."""
        inside = ["ip", "netns", "exec", host] if host else []
        return self.test.out(*self.enter, *inside, "sh", "-ec", script)

    def address(self, host: str, prefix: str = "10.77") -> str:
        high, low = divmod(self.hosts.index(host), 250)
        return f"{prefix}.{high}.{low + 1}"

    def add_network(self, name: str, prefix: str) -> None:
        """Gives all hosts an interface of that name, in PREFIX.0.0/16, on a bridge of its own."""
        lines = [f"ip link add {name} mtu {self.mtu} up type bridge"]
        for number, host in enumerate(self.hosts):
            address = self.address(host, prefix)
            lines += [
                f"[ -e /run/netns/{host} ] || ip netns add {host}",
                f"ip link add {name}{number} mtu {self.mtu} master {name} up type veth"
                f" peer name {name} mtu {self.mtu} address {mac_of(address)} netns {host}",
            ]
            # Learnt neighbours count against one limit for all namespaces, and fixed ones do not.
            others = [self.address(other, prefix) for other in self.hosts if other != host]
            batch = [
                "link set lo up",
                f"address add {address}/16 dev {name}",
                f"link set {name} up",
            ]
            batch += [
                f"neighbour add {other} lladdr {mac_of(other)} dev {name}" for other in others
            ]
            lines.append(f"ip -n {host} -batch {self.test.file(name + host, chr(10).join(batch))}")
        self.run("\n".join(lines))

    def lose(self, host: str, percent: float = 100, peer: str | None = None) -> None:
        """Drops UDP that reaches the host, from one peer or from all. MPI's TCP is spared."""
        sender = f"ip saddr {self.address(peer)}" if peer else ""
        chance = f"numgen random mod 10000 < {round(percent * 100)}" if percent < 100 else ""
        chain = "type filter hook input priority 0"
        rule = f"{sender} meta l4proto udp {chance} drop"
        self.run(f"nft 'table inet loss {{ chain input {{ {chain}; {rule}; }}; }}'", host)

    def limit(self, host: str, rate: str) -> None:
        """Limits what the host sends and what it receives to a rate such as 100mbit."""
        queue = f"root tbf rate {rate} burst 64k latency 20ms"
        self.run(f"tc qdisc add dev wire{self.hosts.index(host)} {queue}")
        self.run(f"tc qdisc add dev wire {queue}", host)

    def delay(self, host: str, milliseconds: float) -> None:
        """Delays the host's link, each way. Not every kernel has netem, so a program does it."""
        if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
            self.test.skipTest("a delay needs access to /dev/net/tun")
        number = self.hosts.index(host)
        near, far, bridge = f"near{number}", f"far{number}", f"slow{number}"
        script = Path(__file__).with_name("delay_line.py")
        line = self.test.start(*self.enter, sys.executable, script, near, far, milliseconds)
        assert line.stdout
        self.test.assertEqual(line.stdout.readline(), b"\n", "no tap device can be made")
        self.run(
            f"ip link add {bridge} mtu {self.mtu} up type bridge\n"
            f"ip link set {near} mtu {self.mtu} master {bridge} up\n"
            f"ip link set {far} mtu {self.mtu} master wire up\n"
            f"ip link set wire{number} master {bridge}"
        )

    def command(
        self, *command: Argument, hosts: Sequence[str] | None = None, by_agent: bool = False
    ) -> list[Argument]:
        """Starts a rank on each of `hosts`, which may repeat a name.

        One mpirun starts them all through `ip netns exec`, so that they have one host name. With
        `by_agent`, it starts a daemon on each host, which has a name of its own, as over ssh.
        """
        hosts = hosts or self.hosts
        assert MPIRUN
        settings = {
            "OMPI_MCA_btl_tcp_if_include": SUBNET,
            **({} if by_agent else ACROSS_NAMESPACES),
        }
        words = [
            *self.enter,
            "env",
            *(f"{name}={value}" for name, value in settings.items()),
            MPIRUN,
        ]
        if by_agent:
            (agent := self.test.file("agent", AGENT)).chmod(0o755)
            words += ["--mca", "plm_rsh_agent", agent, "--mca", "plm_rsh_no_tree_spawn", 1]
            words += ["--mca", "oob_tcp_if_include", SUBNET, "--mca", "rtc", "^hwloc"]
            return [*words, "-H", ",".join(hosts), *command]
        for host in hosts:
            words += ["-np", 1, "ip", "netns", "exec", host, *command, ":"]
        return words[:-1]

    def mpirun(
        self, *command: Argument, status: int | None = 0, **how: Any
    ) -> subprocess.CompletedProcess[str]:
        # After any status but 0, mpirun would wait two seconds for ranks that have already ended.
        hurry = ("env", "OMPI_MCA_odls_base_sigkill_timeout=0")
        return self.test.call(*hurry, *self.command(*command, **how), status=status)

    def json(self, *command: Argument, status: int | None = 0, **how: Any) -> Any:
        document = json.loads(self.mpirun(*command, "--json", status=status, **how).stdout)
        self.test.assertEqual(document["schema"], 1)
        return document

    def start(self, *command: Argument, **how: Any) -> "subprocess.Popen[bytes]":
        for host in self.hosts:
            kill = f"ip netns pids {host} | xargs -r kill -9 || true"
            self.test.addCleanup(self.run, kill)
        return self.test.start(*self.command(*command, **how))

    def pids(self, host: str, program: str) -> list[int]:
        """Of the processes of that name on the host."""
        found = []
        for pid in self.run(f"ip netns pids {host}").split():
            try:
                if Path(f"/proc/{pid}/comm").read_text().strip() == program:
                    found.append(int(pid))
            except OSError:
                pass  # It has ended meanwhile.
        return found


def mac_of(address: str) -> str:
    return "02:00:" + ":".join(f"{int(part):02x}" for part in address.split("."))

"""Discovering and judging large software fabrics."""

import os
import statistics
import subprocess

from harness import Bench, Command, measure, race, running, words

LEAVES, SPINES, HOSTS = 128, 64, 64
TOPO: Command = ["ubctl", "-S", "soft", "topo", "--json"]


def clos_for_ibsim() -> str:
    records = []
    for host in range(LEAVES * HOSTS):
        records += [f'Hca 1 "host{host}"', f'[1] "leaf{host // HOSTS}"[{host % HOSTS + 1}]', ""]
    for leaf in range(LEAVES):
        records += [f'Switch {HOSTS + SPINES} "leaf{leaf}"']
        records += [f'[{i + 1}] "host{leaf * HOSTS + i}"[1]' for i in range(HOSTS)]
        records += [f'[{HOSTS + i + 1}] "spine{i}"[{leaf + 1}]' for i in range(SPINES)] + [""]
    for spine in range(SPINES):
        records += [f'Switch {LEAVES} "spine{spine}"']
        records += [f'[{i + 1}] "leaf{i}"[{HOSTS + spine + 1}]' for i in range(LEAVES)] + [""]
    return "\n".join(records)


def beside_ibnetdiscover(bench: Bench) -> None:
    net = bench.scratch / "clos.net"
    net.write_text(clos_for_ibsim())
    os.environ["IBSIM_SOCKNAME"] = f"ubtools-bench-{os.getpid()}"
    limits: Command = ["-N", 20000, "-S", 1000, "-P", 100000]
    ibsim: Command = ["stdbuf", "-oL", "ibsim", "-s", "-n", *limits, net]
    peer: Command = ["env", "-C", bench.scratch, "ibsim-run", "ibnetdiscover"]
    shape = f"clos:leaves={LEAVES},spines={SPINES},hosts={HOSTS}"
    with running(ibsim, b"simulator ready"), running(["soft-ub", "run", shape], b"ready"):
        listing = subprocess.check_output(words(peer), stderr=subprocess.DEVNULL)
        assert listing.count(b"\nCa\t") == LEAVES * HOSTS
        bench.faster("ubctl topo beside ibnetdiscover", race(TOPO, peer, 3), 10)


def scaling(bench: Bench) -> None:
    each = {}
    for size, links in (("pod", 15312), ("superpod", 123520)):
        runs = [measure(["ubctl", "-S", f"soft:ubmesh:{size}", "topo", "--json"]) for _ in range(9)]
        each[size] = statistics.median(run.seconds for run in runs) / links * 1e6
    memory = runs[0].mebibytes
    bench.report("a superpod's memory", f"{memory:.0f} MiB", memory < 1024, "under 1024")
    figures = f"{each['superpod']:.2f} us beside a pod's {each['pod']:.2f} us"
    bench.report(
        "a superpod's time a link", figures, each["superpod"] <= 2 * each["pod"], "at most 2x"
    )


def run(bench: Bench) -> None:
    if bench.has("ibsim", "ibnetdiscover"):
        beside_ibnetdiscover(bench)
    scaling(bench)

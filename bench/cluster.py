"""ubping --all on hosts in network namespaces under Open MPI, and on soft-ub."""

import json
import sys
from pathlib import Path

from harness import Bench, measure, output

HOSTS = 64
MANY_HOSTS = Path(__file__).resolve().parents[1] / "tests" / "e2e" / "many_hosts.py"


def ping_hosts(bench: Bench, title: str, dead: list[str]) -> None:
    command = ["env", f"UBTOOLS_BUILD={bench.build}", sys.executable, str(MANY_HOSTS), str(HOSTS)]
    report = json.loads(output([*command, *dead]))
    if not report:
        print("NOT RUN  needs the MPI module, built with Open MPI")
        bench.missed += 1
        return
    named = [node for suspect in report["suspects"] for node in suspect["nodes"]]
    is_right = named == dead and len(report["pairs"]) == HOSTS * (HOSTS - 1) // 2
    figures = f"{report['seconds']:.1f} s for {len(report['pairs'])} pairs, suspects {named}"
    bench.report(title, figures, is_right and report["seconds"] <= 60, f"60 s, suspects {dead}")


def run(bench: Bench) -> None:
    ping_hosts(bench, f"ubping --all on {HOSTS} hosts in namespaces", [])
    ping_hosts(bench, "The same with a host that gets no UDP", ["h17"])
    usage = measure(["ubping", "-S", "soft:ubmesh:pod", "--all"])
    figures = f"{usage.seconds:.1f} s, {usage.mebibytes:.0f} MiB"
    bench.report("ubping --all on a simulated pod", figures, usage.seconds <= 10, "10 s")

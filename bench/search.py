"""The search for topologies, beside the ZCube that it is not given."""

import json
import time

from harness import Bench, Command, output

FIGURES = (
    "switches",
    "links",
    "all_to_all_time_ns",
    "mean_path_hops",
    "mean_path_after_switch_failure_hops",
    "most_pairs_cut_off",
)


def finds_zcube(bench: Bench, n: int, limit: int) -> None:
    stats: Command = ["ubctl", "-S", f"soft:zcube:n={n},levels=2", "topo", "stats", "--json"]
    zcube = json.loads(output(stats))
    limits: Command = ["--endpoints", n * n, "--radix", 2 * n, "--ports", 2]
    start = time.monotonic()
    front = json.loads(output(["ubctl", "topo", "search", *limits, "--json"]))["front"]
    seconds = time.monotonic() - start
    found = any(
        shape["switches"] and all(shape[key] <= zcube[key] * (1 + 1e-6) for key in FIGURES)
        for shape in front
    )
    bench.report(
        f"a search for {n * n:,} endpoints",
        f"{seconds:.1f} s, {len(front)} shapes, {'one' if found else 'none'} as good as ZCube",
        found and seconds <= limit,
        f"one as good, within {limit} s",
    )


def run(bench: Bench) -> None:
    finds_zcube(bench, 8, 20)
    finds_zcube(bench, 32, 300)

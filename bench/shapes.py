"""Large shapes against ATOP's paper (SIGCOMM 2025), and the time that `topo stats` takes."""

import json

from harness import Bench, measure, output

HPN = "rail:servers={},gpus=8,per-leaf=128,spines={},planes=2"
# The shape, its mean path and that with a switch failed (Table 3), switches and cables (6 and 7).
# HPN's 16,384 cables of twice the rate count as two each.
PUBLISHED = [
    ("zcube:n=64,levels=2", 2.96923, 2.96971, (128, 12288)),
    ("zcube:n=128,levels=2", 2.98450, 2.98462, (256, 49152)),
    ("zcube:n=16,levels=3", 3.80975, 3.81007, None),
    ("bcube:n=64,levels=2", 3.93846, 3.93942, None),
    ("bcube:n=128,levels=2", 3.96899, 3.96923, None),
    (HPN.format(512, 16), 3.93797, 3.93797, None),
    (HPN.format(2048, 64), 3.98450, 3.98450, (384, 32768 + 2 * 16384)),
    ("fattree:k=64,pods=4", 5.48523, None, None),
    ("fattree:k=128,pods=4", 5.49240, None, (640, 49152)),
    ("dragonfly:groups=73,switches=12,hosts=6", 4.79810, None, None),
    ("dragonfly:groups=129,switches=16,hosts=8", 4.85422, None, None),
]
SAMPLING_ERROR = 0.0002


def run(bench: Bench) -> None:
    for shape, mean, after_failure, parts in PUBLISHED:
        command = ["ubctl", "-S", f"soft:{shape}", "topo", "stats", "--no-model", "--json"]
        stats = json.loads(output(command))
        failed = stats["mean_path_after_switch_failure_hops"]
        counted = (stats["switches"], stats["cables"])
        figures = (
            f"{stats['mean_path_hops']:.5f} hops, {failed:.5f} with a switch failed, {counted}"
        )
        met = round(stats["mean_path_hops"], 5) == mean and parts in (None, counted)
        if after_failure:
            met &= abs(failed - after_failure) < (SAMPLING_ERROR if stats["sampled"] else 0.000005)
        bench.report(shape, figures, met, f"{mean}, {after_failure or 'any'}, {parts or 'any'}")
    seconds = measure(["ubctl", "-S", "soft:ubmesh:superpod", "topo", "stats"]).seconds
    bench.report("a superpod's topo stats", f"{seconds:.1f} s", seconds <= 10, "at most 10")

"""Collectives in the flow model, on large fabrics."""

import json

from harness import Bench, measure, output

LINK = 388.57e9


def run(bench: Bench) -> None:
    for shape, pattern, least in (
        ("mesh:8", "all-reduce", 6.3),
        ("mesh:8x8", "all-reduce", 12),
        ("mesh:8x8", "all-to-all", 7),
    ):
        report = json.loads(
            output(["ubperf", "-S", f"soft:{shape}", "--pattern", pattern, "--json"])
        )
        links = report["results"][0]["bus_bits_per_second"] / LINK
        bench.report(
            f"Modelled {pattern} on {shape}", f"{links:.2f} links", links >= least, f"{least} links"
        )
    for shape, pattern, seconds in (
        ("pod", "all-reduce", 2),
        ("pod", "all-to-all", 20),
        ("superpod", "all-reduce", 20),
    ):
        usage = measure(["ubperf", "-S", f"soft:ubmesh:{shape}", "--pattern", pattern])
        bench.report(
            f"Modelled {pattern} on a {shape}",
            f"{usage.seconds:.1f} s, {usage.mebibytes:.0f} MiB",
            usage.seconds <= seconds and usage.mebibytes <= 1024,
            f"{seconds} s, 1 GiB",
        )
    usage = measure(["ubctl", "-S", "soft:ubmesh:pod", "port", "disable", "-n", "npu1:3"])
    bench.report("port disable -n on a pod", f"{usage.seconds:.1f} s", usage.seconds <= 5, "5 s")

"""Opening the acceptance report of a pod."""

from harness import Bench, measure


def run(bench: Bench) -> None:
    page = bench.scratch / "acceptance.html"
    options = ["--acceptance", "--expect", "ubmesh:pod", "--window", "1"]
    measure(["ubctl", "-S", "soft:ubmesh:pod", "health", *options, "-o", page])
    bench.opens_within("a pod's acceptance report in Chromium", page, 2)

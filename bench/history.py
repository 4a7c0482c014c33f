"""What the state file costs: its size after a year, and the time that it adds to a look."""

from harness import Bench, Command, measure, output, race, running


def year(bench: Bench) -> None:
    most = int(output([bench.build / "bench" / "history", bench.scratch / "year.db", 365]))
    title = "the state after 525,600 looks at 144 ports, a minute apart, with 52,560 events"
    bench.report(title, f"{most / 1e6:.0f} MB with its journal", most < 100e6, "under 100")


def pod(bench: Bench) -> None:
    """Past the first 77 looks, each one also thins the older ones."""
    with running(["soft-ub", "run", "ubmesh:pod"], b"ready"):
        look: Command = ["ubctl", "-S", "soft", "health", "--window", "1ms"]
        stored: Command = [*look, "--state", bench.scratch / "pod.db"]
        for _ in range(80):
            measure(stored)
        bench.at_most("health on ubmesh:pod, with a state and without", race(stored, look, 21), 1.5)


def run(bench: Bench) -> None:
    year(bench)
    pod(bench)

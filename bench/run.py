"""Usage: run.py BUILD [PART]. Runs the benchmarks, and exits with 1 if a target was missed."""

import os
import sys
import tempfile
from pathlib import Path

import acceptance
import ascend
import captures
import cluster
import fabrics
import faults
import history
import names
import patterns
import search
import shapes
import suspects
import trends
import urma
import wires
from harness import Bench

PARTS = {
    "acceptance": acceptance.run,
    "ascend": ascend.run,
    "captures": captures.run,
    "cluster": cluster.run,
    "patterns": patterns.run,
    "fabrics": fabrics.run,
    "faults": faults.run,
    "history": history.run,
    "names": names.run,
    "search": search.run,
    "shapes": shapes.run,
    "suspects": suspects.run,
    "trends": trends.run,
    "wires": wires.run,
    "urma": urma.run,
}


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    os.environ["PATH"] = f"{build / 'bin'}:{os.environ['PATH']}:/usr/sbin"
    # Without it, tcpdump asks for the time zone at every line.
    os.environ["TZ"] = "UTC"
    with tempfile.TemporaryDirectory(prefix="ubtools-bench-") as scratch:
        os.environ["XDG_RUNTIME_DIR"] = scratch
        bench = Bench(build, Path(scratch))
        for name in sys.argv[2:] or PARTS:
            PARTS[name](bench)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())

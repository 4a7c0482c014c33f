"""ubperf beside the vendor's urma_perftest, both through liburma on our provider."""

import json
import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from harness import Bench, in_turns, output, running, words

PREFIX = Path(os.environ.get("URMA_PREFIX", "/usr"))
PERFTEST = PREFIX / "bin" / "urma_perftest"
SERVER, CLIENT = (["soft-ub", "exec", "--address", f"127.0.0.{n}", "--"] for n in (2, 3))
# A single bandwidth varies by more than the 5% that is in question.
LATENCY_ROUNDS, BANDWIDTH_ROUNDS = 5, 21


def shape(op: str, latency: bool) -> tuple[int, int]:
    return (
        8 if op == "atomic" else 64 if latency else 65536,
        20000 if latency or op == "atomic" else 10000,
    )


def ours(op: str, latency: bool) -> float:
    """In microseconds, or in Gb/s."""
    size, count = shape(op, latency)
    with running([*SERVER, "ubperf", "--listen=127.0.0.1"], b"listening"):
        command = [
            *CLIENT,
            "ubperf",
            "127.0.0.1",
            "--json",
            "--op",
            op,
            "-s",
            str(size),
            "-n",
            str(count),
        ]
        result = json.loads(output(command + ["--latency"] * latency))["results"][0]
    return float(result["rtt_ns"]["p50"] / 1e3 if latency else result["bits_per_second"] / 1e9)


def theirs(op: str, latency: bool) -> float:
    """Its send and write latencies are half round trips, and its MB is 2^20 bytes."""
    size, count = shape(op, latency)
    test = [
        str(PERFTEST),
        f"{op}_{'lat' if latency else 'bw'}",
        "-d",
        "softub0",
        "-O",
        "0",
        "-n",
        str(count),
    ]
    test += ["-A", "faa"] if op == "atomic" else ["-s", str(size)]
    with subprocess.Popen(words([*SERVER, *test]), stdout=subprocess.DEVNULL) as server:
        while server.poll() is None and "21115" not in output(["ss", "-ltn"]):
            time.sleep(0.01)
        row = re.findall(rf"^ *{size} +\d+ .*", output([*CLIENT, *test, "-S", "127.0.0.1"]), re.M)[
            0
        ].split()
    return (
        float(row[4]) * (2 if op in ("send", "write") else 1)
        if latency
        else float(row[3]) * 8 * 2**20 / 1e9
    )


def run(bench: Bench) -> None:
    if not PERFTEST.exists():
        print("skipped  urma: needs liburma and urma_perftest; URMA_PREFIX says where")
        return
    os.environ["LD_LIBRARY_PATH"] = f"{PREFIX}/lib64"
    for latency, rounds in (True, LATENCY_ROUNDS), (False, BANDWIDTH_ROUNDS):
        for op in "send", "write", "read", "atomic":
            own, peer = in_turns(rounds, partial(ours, op, latency), partial(theirs, op, latency))
            figures = f"{own:.3g} beside urma_perftest's {peer:.3g} {'us' if latency else 'Gb/s'}, {own / peer:.2f}x"
            met = own <= 1.05 * peer if latency else own >= 0.95 * peer
            bench.report(
                f"{op} {'latency' if latency else 'bandwidth'}",
                figures,
                met,
                "within 5%, or better",
            )

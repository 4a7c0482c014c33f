"""ubperf over UDP on loopback, beside sockperf and iperf3."""

import json
import re
from typing import Any

from harness import Bench, in_turns, output, running

HOST = "127.0.0.1"
ROUNDS = 7


def ubperf(*options: str) -> Any:
    with running(["ubperf", "-S", f"uboe:{HOST}", "--listen"], b"listening"):
        return json.loads(output(["ubperf", "-S", "uboe", HOST, "--json", *options]))["results"][0]


def sockperf_us() -> float:
    with running(
        ["stdbuf", "-oL", "sockperf", "server", "-i", HOST, "--nonblocked"], b"using recvfrom"
    ):
        text = output(
            ["sockperf", "ping-pong", "-i", HOST, "--nonblocked", "--full-rtt", "-m", 64, "-t", 1]
        )
    return float(re.findall(r"percentile 50.000 = +([\d.]+)", text)[0])


def iperf3_gbps(*options: str) -> float:
    with running(["iperf3", "-s", "-B", HOST, "--forceflush"], b"listening"):
        end = json.loads(output(["iperf3", "-c", HOST, "-t", 1, "--json", *options]))["end"]
    return float(end["sum_received"]["bits_per_second"]) / 1e9


def run(bench: Bench) -> None:
    if not bench.has("sockperf", "iperf3"):
        return
    ours, peer = in_turns(
        ROUNDS,
        lambda: float(ubperf("--op", "send", "--latency", "-s", "64")["rtt_ns"]["p50"]) / 1e3,
        sockperf_us,
    )
    figures = f"{ours:.2f} us beside sockperf's {peer:.2f} us, {ours / peer:.2f}x"
    bench.report("64-byte send, median round trip", figures, ours <= 1.3 * peer, "at most 1.3x")
    ours, udp, tcp = in_turns(
        ROUNDS,
        lambda: float(ubperf("-s", "64K", "--mtu", "4096")["bits_per_second"]) / 1e9,
        lambda: iperf3_gbps("-u", "-b", "0", "-l", "4096"),
        iperf3_gbps,
    )
    figures = (
        f"{ours:.1f} Gb/s beside iperf3's {udp:.1f} over UDP, {ours / udp:.2f}x; {tcp:.1f} over TCP"
    )
    bench.report("64 KiB writes, 4 KiB MTU", figures, ours >= 1.2 * udp, "at least 1.2x UDP")

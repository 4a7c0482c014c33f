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


def ubperf_gbps(*options: str) -> float:
    return float(ubperf("-s", "64K", "--mtu", "4096", *options)["bits_per_second"]) / 1e9


def compare(bench: Bench, title: str, ours: float, name: str, peer: float, least: float) -> None:
    figures = f"{ours:.1f} Gb/s beside {peer:.1f} for {name}, {ours / peer:.2f}x"
    bench.report(title, figures, ours >= least * peer, f"at least {least}x")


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
    ours, udp, offloaded, tcp, sprayed, threaded = in_turns(
        ROUNDS,
        ubperf_gbps,
        lambda: iperf3_gbps("-u", "-b", "0", "-l", "4096"),
        lambda: ubperf_gbps("--offload"),
        iperf3_gbps,
        lambda: ubperf_gbps("--spray"),
        lambda: ubperf_gbps("--flows", "2"),
    )
    compare(bench, "64 KiB writes, 4 KiB MTU", ours, "iperf3 over UDP", udp, 0.95)
    compare(bench, "the same with --offload", offloaded, "iperf3 over TCP", tcp, 0.6)
    compare(bench, "the same with --spray", sprayed, "one path", ours, 0.9)
    compare(bench, "the same with --flows 2", threaded, "one flow", ours, 0.95)
    gbps = ubperf_gbps("--rate", "1G", "--flows", "3")
    bench.report("--rate 1G", f"{gbps:.3f} Gb/s", abs(gbps - 1) <= 0.03, "within 3%")

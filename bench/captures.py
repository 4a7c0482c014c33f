"""Reading a million frames: ubdump and the plugin."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness import Bench, Command, in_turns, measure, race, words

FRAMES = 1_000_000
FLOWS = 1_000_000
ONE_THREAD = ["--threads", "1"]


def tshark_with_plugin(bench: Bench) -> Command:
    banner = subprocess.run(["tshark", "--version"], capture_output=True, text=True).stdout
    version = re.findall(r"\d+\.\d+", banner)[0]
    plugins = bench.scratch / ".local/lib/wireshark/plugins" / version / "epan"
    plugins.mkdir(parents=True, exist_ok=True)
    shutil.copy(bench.build / "lib" / "ub.so", plugins)
    subprocess.run(["chmod", "-R", "a+rX", bench.scratch], check=True)
    # Wireshark ignores root's personal plugins.
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return [*(nobody if os.geteuid() == 0 else []), "env", f"HOME={bench.scratch}", "tshark", "-n"]


def make_traffic(bench: Bench, kind: str, frames: int, payload: int, *flows: int) -> Path:
    path = bench.scratch / f"{kind}.pcap"
    measure([bench.build / "bench" / "make-traffic", kind, frames, payload, path, *flows])
    return path


def show(title: str, times: Sequence[float]) -> None:
    """A figure that has no target."""
    ours, peer = times
    ratio = f"{ours / peer:.2f}x the time, {peer / ours:.1f}x as fast"
    print(f"figure   {title}: {ours:.3f} s beside {peer:.3f} s, {ratio}", flush=True)


def seconds_of(rounds: int, *commands: Command) -> list[float]:
    def seconds(command: Command) -> float:
        return measure(command).seconds

    return in_turns(rounds, *(partial(seconds, command) for command in commands))


def run_statistics(bench: Bench, ub: Path, size: str) -> None:
    stats: Command = ["ubdump", "--stats", "-r", ub]
    bare: Command = [bench.build / "bench" / "bare-loop", ub]
    ours, alone, floor = seconds_of(9, stats, [*stats, *ONE_THREAD], bare)
    bench.at_most(f"ubdump --stats, {size}, beside a bare loop", (ours, floor), 1.5)
    show("the same on one thread", (alone, floor))


def run_two_points(bench: Bench, ub: Path, size: str, payload: int) -> None:
    far = make_traffic(bench, "far", FRAMES, payload)
    one: Command = ["ubdump", "--stats", "-r", ub]
    two: Command = [*one, "-r", far]
    bench.at_most(f"ubdump --stats, {size}, two points beside one", race(two, one, 9), 2.5)
    memory = measure(two).mebibytes
    bench.report("memory of the same", f"{memory:.0f} MiB", memory < 64, "under 64")
    far.unlink()


def run_printing(bench: Bench, ub: Path, size: str, targets: dict[str, float]) -> None:
    """`targets` has, for each option, how many times as fast as tcpdump it must be."""
    commands: list[Command] = [["tcpdump", "-nn", "-r", ub]]
    for option in targets:
        command: Command = ["ubdump", "-r", ub, *option.split()]
        commands += [command, [*command, *ONE_THREAD]]
    peer, *times = seconds_of(3, *commands)
    for (option, factor), ours, alone in zip(targets.items(), times[::2], times[1::2]):
        name = f"ubdump {option}" if option else "ubdump's lines"
        bench.faster(f"{name}, {size}, beside tcpdump", (ours, peer), factor)
        show("the same on one thread", (alone, peer))


def run_gzipped(bench: Bench, ub: Path, size: str) -> None:
    measure(["gzip", "--keep", "--force", "-1", ub])
    packed = ub.with_name(f"{ub.name}.gz")
    times = race(["ubdump", "--stats", "-r", packed], ["gzip", "-dc", packed], 3)
    show(f"ubdump --stats, {size}, gzipped, beside gzip -dc", times)
    packed.unlink()


def run_plugin(bench: Bench, ub: Path, size: str, payload: int) -> None:
    roce = make_traffic(bench, "roce", FRAMES, payload)
    tshark = tshark_with_plugin(bench)
    assert b"UBoE" in subprocess.check_output(words([*tshark, "-c1", "-r", ub]))
    times = race([*tshark, "-r", ub], [*tshark, "-r", roce], 3)
    bench.at_most(f"tshark with the plugin, {size}, beside RoCEv2", times, 1.25)
    roce.unlink()


def run_report(bench: Bench, ub: Path, size: str) -> None:
    page = (bench.scratch / "report.html").resolve()
    measure(["ubdump", "-r", ub, "--report", page])
    megabytes = page.stat().st_size / 1e6
    bench.report(f"size of the report, {size}", f"{megabytes:.1f} MB", megabytes < 5, "under 5")
    bench.opens_within(f"opening it in Chromium, {size}", page, 2)


def run_long_capture(bench: Bench) -> None:
    maker = bench.build / "bench" / "make-traffic"
    for option, frames in (("--stats", FRAMES), ("--stats", 10 * FRAMES), ("-v", 10 * FRAMES)):
        with subprocess.Popen(
            words([maker, "ub", frames, 256, "-"]), stdout=subprocess.PIPE
        ) as pipe:
            memory = measure(["ubdump", option, "-r", "-"], pipe.stdout).mebibytes
        title = f"memory of ubdump {option}, {frames:,} frames"
        bench.report(title, f"{memory:.0f} MiB", memory < 64, "under 64")


def run_many_flows(bench: Bench) -> None:
    ub = make_traffic(bench, "ub", 5 * FLOWS, 8, FLOWS)
    most = measure(["ubdump", "--stats", "-r", ub]).mebibytes
    for command in ("ubperf", "ubperf --json", "ubping"):
        memory = measure([*command.split(), "-S", ub]).mebibytes
        title = f"memory of {command}, {FLOWS:,} flows"
        bench.report(title, f"{memory:.0f} MiB", memory <= most, f"ubdump's {most:.0f} MiB")
    ub.unlink()


def run(bench: Bench) -> None:
    for payload, targets in ((256, {"": 8, "--json": 1.5, "-v": 1.5}), (4096, {"": 5.0})):
        size = f"{payload}-byte writes"
        ub = make_traffic(bench, "ub", FRAMES, payload)
        run_statistics(bench, ub, size)
        run_two_points(bench, ub, size, payload)
        if bench.has("tcpdump"):
            run_printing(bench, ub, size, targets)
        if payload == 256:
            run_gzipped(bench, ub, size)
            run_report(bench, ub, size)
        if bench.has("tshark"):
            run_plugin(bench, ub, size, payload)
        ub.unlink()
    run_long_capture(bench)
    run_many_flows(bench)

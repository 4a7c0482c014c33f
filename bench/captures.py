"""Reading a million frames: ubdump and the plugin."""

import os
import re
import shutil
import subprocess

from harness import Bench, Command, measure, race, words

FRAMES = 1_000_000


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


def run(bench: Bench) -> None:
    maker, bare = bench.build / "bench" / "make-traffic", bench.build / "bench" / "bare-loop"
    ub, roce = bench.scratch / "ub.pcap", bench.scratch / "roce.pcap"
    stats: Command = ["ubdump", "--stats", "-r", ub]
    for payload in (256, 4096):
        size = f"{payload}-byte writes"
        measure([maker, "ub", FRAMES, payload, ub])
        bench.at_most(f"ubdump --stats, {size}, beside a bare loop", race(stats, [bare, ub], 9), 2)
        if bench.has("tcpdump"):
            times = race(["ubdump", "-r", ub], ["tcpdump", "-nn", "-r", ub], 3)
            bench.faster(f"ubdump's lines, {size}, beside tcpdump", times, 5)
        if bench.has("tshark"):
            measure([maker, "roce", FRAMES, payload, roce])
            tshark = tshark_with_plugin(bench)
            assert b"UBoE" in subprocess.check_output(words([*tshark, "-c1", "-r", ub]))
            times = race([*tshark, "-r", ub], [*tshark, "-r", roce], 3)
            bench.at_most(f"tshark with the plugin, {size}, beside RoCEv2", times, 1.25)
            roce.unlink()
    ub.unlink()
    for frames in (FRAMES, 10 * FRAMES):
        with subprocess.Popen(
            words([maker, "ub", frames, 256, "-"]), stdout=subprocess.PIPE
        ) as pipe:
            memory = measure(["ubdump", "--stats", "-r", "-"], pipe.stdout).mebibytes
        bench.report(
            f"ubdump's memory, {frames:,} frames", f"{memory:.0f} MiB", memory < 64, "under 64"
        )

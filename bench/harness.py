"""Timing programs side by side, and saying whether a target was met."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO

Command = Sequence[str | int | Path]


@dataclass
class Usage:
    seconds: float
    mebibytes: float


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def peak_memory(pid: int) -> float:
    """In MiB, of a process that is still running."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure(command: Command, stdin: IO[bytes] | None = None) -> Usage:
    """The memory is at least this script's, which a child has until it starts its program."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(words(command), stdin=stdin, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words(command))
    return Usage(time.perf_counter() - start, usage.ru_maxrss / 1024)


def output(command: Command) -> str:
    return subprocess.check_output(words(command), text=True)


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each. They take turns, so that a busy machine slows all alike."""
    figures = [[each() for each in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*figures)]


def race(ours: Command, peer: Command, rounds: int) -> tuple[float, float]:
    own, other = in_turns(rounds, lambda: measure(ours).seconds, lambda: measure(peer).seconds)
    return own, other


@contextmanager
def running(command: Command, ready: bytes) -> Iterator["subprocess.Popen[bytes]"]:
    """A server, from the moment that it has printed `ready`."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words(command), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
    ) as server:
        try:
            if not any(ready in line for line in server.stdout or []):
                raise RuntimeError(f"{command[0]} did not start")
            yield server
        finally:
            server.terminate()


@dataclass
class Bench:
    build: Path
    scratch: Path
    missed: int = 0

    def has(self, *programs: str) -> bool:
        absent = [program for program in programs if not shutil.which(program)]
        if absent:
            print(f"NOT RUN  needs {', '.join(absent)}; scripts/setup --bench installs it")
            self.missed += 1
        return not absent

    def report(self, title: str, figures: str, met: bool, target: str) -> None:
        self.missed += not met
        print(
            f"{'met   ' if met else 'MISSED'}   {title}: {figures} (target: {target})", flush=True
        )

    def opens_within(self, title: str, page: Path, limit: float) -> None:
        """From asking for the page until it is painted."""
        if not self.has("chromium"):
            return
        sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
        browser = import_module("browser").Browser(self.scratch / "chromium")
        start = time.monotonic()
        browser.open(page.resolve())
        seconds = time.monotonic() - start
        browser.close()
        self.report(title, f"{seconds:.2f} s", seconds < limit, f"under {limit}")

    def at_most(self, title: str, times: tuple[float, float], factor: float) -> None:
        ours, peer = times
        figures = f"{ours:.3f} s beside {peer:.3f} s, {ours / peer:.2f}x the time"
        self.report(title, figures, ours <= factor * peer, f"at most {factor}x")

    def faster(self, title: str, times: tuple[float, float], factor: float) -> None:
        ours, peer = times
        figures = f"{ours:.3f} s beside {peer:.3f} s, {peer / ours:.1f}x as fast"
        self.report(title, figures, peer >= factor * ours, f"at least {factor}x")

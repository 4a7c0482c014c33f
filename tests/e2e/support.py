"""Running the built programs, and tshark with the built plugin."""

from __future__ import annotations

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Union

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UBTOOLS_BUILD", ROOT / "build"))
REFERENCE = ROOT / "tests" / "data" / "reference"
VECTORS = ROOT / "tests" / "data" / "vectors"
SHARED = ROOT.parent / "shared"
NS3 = SHARED / "samples" / "ns-3-ub"

needs_shared = unittest.skipUnless(SHARED.is_dir(), "the outside samples in ../shared are absent")
needs_plugin = unittest.skipUnless(
    (BUILD / "lib" / "ub.so").exists() and shutil.which("tshark"), "needs tshark and the plugin"
)

Argument = Union[str, int, float, Path]  # openEuler 22.03 has Python 3.9
Row = dict[str, str]

# A sanitizer's default exit status is 1, which our programs use for a finding. UBSan traps.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("UBTOOLS_")},
    "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}:/usr/sbin:/sbin",
    "ASAN_OPTIONS": "exitcode=99:handle_sigill=1:handle_sigtrap=1",
    "TZ": "UTC",
    "LC_ALL": "C.UTF-8",
}


def read_table(path: Path) -> list[Row]:
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def as_value(text: str) -> int | str:
    return int(text, 0) if re.fullmatch(r"0x[0-9a-f]+|0|[1-9]\d*", text) else text


def pairs(first: Sequence[Any], second: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Like zip(), for two that must be equally long."""
    assert len(first) == len(second), f"{len(first)} items against {len(second)}"
    return list(zip(first, second))


def rows_of(output: str, fields: Sequence[str]) -> list[Row]:
    return [dict(pairs(fields, line.split("\t"))) for line in output.splitlines()]


def field_options(fields: Iterable[str]) -> list[str]:
    return [word for field in fields for word in ("-e", field)]


@cache
def wireshark_version() -> str:
    banner = subprocess.run(["tshark", "--version"], capture_output=True, text=True).stdout
    return str(re.findall(r"\d+\.\d+", banner)[0])


@cache
def sanitizer_runtime() -> str:
    libraries = subprocess.check_output(["ldd", BUILD / "lib" / "libubtools.so.1"], text=True)
    return "".join(re.findall(r"=> (\S*libasan\S*)", libraries))


class ProgramTest(unittest.TestCase):
    maxDiff = 4000

    def setUp(self) -> None:
        signal.signal(signal.SIGALRM, lambda *_: self.fail("the test has hung"))
        signal.alarm(180)
        self.addCleanup(signal.alarm, 0)
        self.dir = Path(tempfile.mkdtemp(prefix="ubtools-"))
        self.addCleanup(shutil.rmtree, self.dir)
        self.env = dict(ENVIRONMENT, HOME=str(self.dir), XDG_RUNTIME_DIR=str(self.dir))

    def file(self, name: str, content: bytes | str) -> Path:
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def call(
        self, *command: Argument, status: int | None = 0, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[str]:
        words = [str(word) for word in command]
        done = subprocess.run(
            words, input=stdin, capture_output=True, env=self.env, cwd=self.dir, timeout=120
        )
        out, err = done.stdout.decode(), done.stderr.decode()
        if status is not None:
            self.assertEqual(done.returncode, status, f"{words[:12]}\n{out[-2000:]}\n{err[-4000:]}")
        return subprocess.CompletedProcess(words, done.returncode, out, err)

    def out(self, *command: Argument, status: int | None = 0) -> str:
        return self.call(*command, status=status).stdout

    def json(self, *command: Argument, status: int | None = 0) -> Any:
        document = json.loads(self.out(*command, "--json", status=status))
        self.assertEqual(document["schema"], 1)
        return document

    def refused(self, reason: str, *command: Argument, status: int = 2) -> None:
        self.assertIn(reason, self.call(*command, status=status).stderr)

    def start(self, *command: Argument) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self.env,
            cwd=self.dir,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def ubdump_fields(self, capture: Path, fields: Sequence[str], *options: Argument) -> list[Row]:
        return rows_of(self.out("ubdump", "-r", capture, *options, *field_options(fields)), fields)

    def tshark(self, capture: Path, *options: Argument) -> str:
        """Wireshark ignores root's personal plugins, so root runs it as nobody."""
        plugins = self.dir / ".local/lib/wireshark/plugins" / wireshark_version() / "epan"
        plugins.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / "lib" / "ub.so", plugins)
        shutil.copyfile(capture, self.dir / "tshark-input")
        self.call("chmod", "-R", "a+rX", self.dir)
        command = ["env", f"LD_PRELOAD={sanitizer_runtime()}", "ASAN_OPTIONS=detect_leaks=0"]
        if os.geteuid() == 0:
            # That user cannot write to the build folder, where a coverage build keeps its counts.
            (counts := self.dir / "counts").mkdir(exist_ok=True)
            counts.chmod(0o777)
            command += [f"GCOV_PREFIX={counts}"]
            command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *command]
        done = self.call(*command, "tshark", "-n", "-r", "tshark-input", *options)
        complaints = done.stderr
        if wireshark_version() == "3.4":  # It lacks one preference that our profile sets.
            complaints = re.sub(r"\n.*udp.ignore_ipv6_zero_checksum.*\n.*\n", "", complaints)
        self.assertEqual(complaints, "")
        return done.stdout

    def tshark_fields(self, capture: Path, fields: Sequence[str], *options: Argument) -> list[Row]:
        words = ["-Y", "ub", "-T", "fields", "-E", "occurrence=f", *field_options(fields)]
        return rows_of(self.tshark(capture, *options, *words), fields)

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + 30
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"waited in vain for {what}")
            time.sleep(0.01)

    def stop(self, process: "subprocess.Popen[bytes]", status: int = 0) -> bytes:
        process.terminate()
        out, err = process.communicate(timeout=30)
        self.assertEqual(process.returncode, status, err.decode())
        return out

    def fabric(self, topology: Argument, *options: Argument) -> "subprocess.Popen[bytes]":
        """Starts soft-ub and makes it the source. It must end cleanly with the test."""
        daemon = self.start("soft-ub", "run", topology, *options)
        self.addCleanup(lambda: daemon.poll() is not None or self.stop(daemon))
        self.wait_for((self.dir / "soft-ub.sock").exists, "soft-ub's socket")
        self.env["UBTOOLS_SOURCE"] = "soft"
        return daemon

    def fault(self, target: str, *faults: str) -> None:
        self.call("soft-ub", "fault", target, *faults)

    def links(self, source: Argument, *options: Argument, status: int = 0) -> set[frozenset[str]]:
        listed = self.json("ubctl", "-S", source, *options, "topo", status=status)["links"]
        links = {frozenset((link["a"], link["b"])) for link in listed}
        self.assertEqual(len(links), len(listed))
        return links


class Terminal:
    """A shell in a tmux of its own."""

    def __init__(self, test: ProgramTest, width: int = 120, height: int = 40) -> None:
        self.test = test
        size = ["-x", str(width), "-y", str(height)]
        self.tmux("-u", "-f", "/dev/null", "new-session", "-d", *size, "PS1='$ ' sh")
        test.addCleanup(self.tmux, "kill-server")
        self.expect(r"^\$")

    def tmux(self, *words: Argument) -> str:
        return self.test.out("tmux", "-S", self.test.dir / "tmux", *words)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern: str, without: str = "(?!)") -> str:
        """Waits for what must be gone as well, since a screen may be caught half drawn."""
        deadline = time.monotonic() + 30
        while True:
            screen = self.screen()
            unwanted = re.search(without, screen, re.M)
            if re.search(pattern, screen, re.M) and not unwanted:
                return screen
            wrong = f"still {without!r}" if unwanted else f"no {pattern!r}"
            self.test.assertLess(time.monotonic(), deadline, f"{wrong} in:\n{screen}")
            time.sleep(0.03)

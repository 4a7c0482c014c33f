"""The URMA module and the provider, through the real liburma."""

import os
import signal
import subprocess
import unittest
from pathlib import Path
from typing import Any

from network import Host
from support import BUILD, Argument, ProgramTest, sanitizer_runtime

PREFIX = Path(os.environ.get("URMA_PREFIX", "/usr"))
PERFTEST = PREFIX / "bin" / "urma_perftest"
HAS_MODULE = (BUILD / "lib" / "ubtools" / "urma.so").exists()
SERVER, CLIENT = "127.0.0.2", "127.0.0.3"


class Anywhere(ProgramTest):
    def test_without_the_module_the_tools_say_what_to_install(self) -> None:
        for folder in "bin", "lib":
            (self.dir / folder).mkdir()
        self.call("cp", BUILD / "lib" / "libubtools.so.0", "lib")
        self.call("cp", *(BUILD / "bin" / name for name in ("ubping", "ubperf", "soft-ub")), "bin")
        for command in "ubping ::1", "ubperf ::1", "ubperf --devices", "soft-ub exec true":
            self.refused("umdk-urma-devel", *f"bin/{command}".split())


@unittest.skipUnless(HAS_MODULE, "needs liburma; URMA_PREFIX says where it is")
class Urma(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.host = Host(self)
        self.env["LD_LIBRARY_PATH"] = f"{PREFIX}/lib64"
        self.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"

    def at(self, address: str, *command: Argument) -> list[Argument]:
        return [*self.host.enter, "soft-ub", "exec", "--address", address, "--", *command]

    def listen(self) -> "subprocess.Popen[bytes]":
        return self.host.serve(
            "soft-ub", "exec", "--address", SERVER, "ubperf", "--listen=127.0.0.1"
        )

    def perf(self, *words: Argument) -> Any:
        return self.json(*self.at(CLIENT, "ubperf", "127.0.0.1", "--verify", "-n", 100, *words))

    def test_every_operation_in_every_mode(self) -> None:
        listener = self.listen()
        for op in "write", "read", "send", "atomic":
            for extra in "", "-l", "--mode rc", "--events", "-b --flows 3", "--transport ctp -l":
                with self.subTest(op=op, extra=extra):
                    document = self.perf("--op", op, *extra.split())
                    self.assertEqual((document["device"], document["simulated"]), ("softub0", True))
                    self.assertTrue(document["results"][0]["verified"])
        self.perf("--op", "send", "--mode", "um", "-l")
        self.stop(listener)

    def test_ping_and_the_choice_of_device(self) -> None:
        ping = ("ubping", "-c", 2, "-i", 0.01, SERVER)
        self.refused("its kernel has no responder", *self.at(CLIENT, *ping, "-W", 0.1), status=1)
        self.listen()
        for choice in (), ("--events",), ("-d", "softub0", "--eid", 0), ("--eid", CLIENT):
            self.assertEqual(self.json(*self.at(CLIENT, *ping, "-W", 20, *choice))["received"], 2)
        self.assertEqual(self.json(*self.host.enter, *ping, "-W", 20, "-S", "uboe")["received"], 2)
        self.refused("among softub0", *self.at(CLIENT, *ping, "-d", "udma0"))
        listed = self.json(*self.at(CLIENT, "ubping", "--devices"))["devices"]
        self.assertEqual(listed, [{"device": "softub0", "eid_index": 0, "eid": CLIENT}])
        self.refused("is in use", *self.at(SERVER, "true"))

    def test_an_interrupted_client_and_a_killed_peer(self) -> None:
        listener = self.listen()
        for victim, status in ("client", 0), ("listener", 2):
            client = self.start(
                *self.at(CLIENT, "ubperf", "127.0.0.1", "-t", 100, "-i", 0.05, "--warmup", 0)
            )
            assert client.stdout
            self.assertIn(b"BYTES", client.stdout.readline())
            client.send_signal(signal.SIGINT) if victim == "client" else listener.kill()
            errors = client.communicate(timeout=30)[1]
            self.assertEqual(client.returncode, status, errors)

    def test_a_refused_access_fails_the_run_by_name(self) -> None:
        self.listen()
        relay = Path(__file__).with_name("wrong_token.py")
        self.host.serve("python3", relay, "127.0.0.9", "127.0.0.1")
        for op in "write", "read", "atomic":
            self.refused(
                "failed: remote access abort",
                *self.at(CLIENT, "ubperf", "127.0.0.9", "--op", op),
                status=1,
            )
        self.perf()

    @unittest.skipUnless(PERFTEST.exists(), "needs liburma's urma_perftest")
    def test_the_vendors_perftest_passes_and_its_packets_decode(self) -> None:
        names = {"send": "Send", "write": "Write", "read": "Read", "atomic": "Atomic_compare_swap"}
        vendor = [
            "env",
            f"LD_PRELOAD={sanitizer_runtime()}",
            "ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0",
        ]
        for test in (f"{op}_{kind}" for op in names for kind in ("lat", "bw")):
            with self.subTest(test):
                tcpdump = self.host.capture("lo", path := self.dir / f"{test}.pcap")
                words = (PERFTEST, test, "-d", "softub0", "-n", 200)
                server = self.start(*vendor, *self.at(SERVER, *words))
                self.wait_for(
                    lambda: "21115" in self.out(*self.host.enter, "ss", "-ltn"), "the server"
                )
                self.assertIn(
                    "iterations", self.out(*vendor, *self.at(CLIENT, *words, "-S", "127.0.0.1"))
                )
                self.assertEqual(server.wait(30), 0)
                self.host.finish(tcpdump, path, SERVER)
                stats = self.json("ubdump", "-r", path, "--stats")
                self.assertEqual(
                    (stats["totals"]["bad_icrc"], stats["totals"]["malformed"]), (0, 0)
                )
                (operation,) = stats["operations"]
                self.assertEqual(
                    (operation["operation"], operation["failed"]), (names[test.split("_")[0]], 0)
                )
                self.assertGreaterEqual(operation["requests"], 200)

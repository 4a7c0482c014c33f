"""ubping and ubperf on soft-ub, where every result follows from the model, and on captures."""

import csv
import signal
from typing import Any

from support import NS3, Argument, ProgramTest, needs_shared

CLOS = "clos:leaves=2,spines=2,hosts=2"
# Four lanes of 106.25 Gb/s, less FEC; headers take another 2 to 3%.
FLIT_RATE = 4 * 106.25e9 * 120 / 128


class Measuring(ProgramTest):
    def ping(self, *words: Argument, status: int = 0) -> Any:
        return self.json("ubping", "-i", 0, *words, status=status)

    def perf(self, *words: Argument, status: int = 0) -> Any:
        return self.json("ubperf", "-n", 200, *words, status=status)["results"][0]


class Ping(Measuring):
    def test_delay_shows_at_its_true_size(self) -> None:
        self.fabric(CLOS)
        before = self.ping("-c", 5, "host3")
        self.fault("host3:0", "delay=40us")
        after = self.ping("-c", 5, "host3")
        self.assertEqual((after["sent"], after["received"], after["simulated"]), (5, 5, True))
        self.assertAlmostEqual(after["rtt_ns"]["p50"] - before["rtt_ns"]["p50"], 80000, delta=5)
        self.assertEqual(self.ping("-c", 2, "-W", "50us", "host3", status=1)["received"], 0)
        hops = self.json("ubping", "--hops", "host3")["hops"]
        self.assertEqual([hop["added_ns"] > 80000 for hop in hops[1:]], [False, False, True])

    def test_loss_shows_at_its_true_size(self) -> None:
        self.fabric(CLOS)
        self.fault("host3:0", "loss=0.1")
        lost = self.ping("-c", 4000, "host3", status=1)["loss_percent"]
        self.assertAlmostEqual(lost, 19, delta=2.5)

    def test_a_node_that_is_cut_off_is_a_fault_and_a_wrong_name_is_not(self) -> None:
        self.fabric(CLOS)
        self.fault("host3:0", "down")
        self.assertEqual(self.ping("-c", 2, "host3", status=1)["received"], 0)
        self.assertEqual(self.json("ubping", "--all", status=1)["unreachable"], ["host3"])
        self.refused("does not reach", "ubperf", "host3", status=1)
        self.refused("host9", "ubping", "-c", 1, "host9")

    def test_a_switch_is_probed(self) -> None:
        result = self.ping("-S", f"soft:{CLOS}", "-c", 3, "spine1")
        self.assertEqual((result["method"], result["received"]), ("probe", 3))

    def test_all_and_deep_health_name_the_links(self) -> None:
        self.fabric("mesh:4x4")
        self.assertEqual(len(self.json("ubping", "--all")["pairs"]), 120)
        self.assertEqual(self.json("ubctl", "health", "--deep", "--window", 0.1)["status"], "ok")
        self.fault("npu5:4", "delay=3us")
        found = self.json("ubctl", "health", "--deep", "--window", 0.1, status=1)["findings"]
        self.assertEqual(
            [(f["check"], "npu5:4" in f["ports"]) for f in found], [("link-delay", True)]
        )
        self.fault("npu0:1", "loss=0.2")
        slow, lossy = sorted(
            self.json("ubping", "--all", status=1)["suspects"], key=lambda s: s["loss_percent"]
        )
        self.assertIn("npu5:4", slow["ports"])
        self.assertAlmostEqual(slow["delay_ns"], 6000, delta=300)
        self.assertIn("npu0:1", lossy["ports"])
        self.assertAlmostEqual(lossy["loss_percent"], 36, delta=9)
        self.assertRegex(self.out("ubping", "--all", status=1), r"npu0 +-.*[xX]")

    def test_a_small_loss_near_the_start_is_not_blamed_on_the_links_behind_it(self) -> None:
        self.fabric("ubmesh:rack")
        self.fault("npu0:0", "loss=0.01")
        (suspect,) = self.json("ubping", "--all", status=1)["suspects"]
        self.assertEqual(suspect["ports"], ["npu0:0", "npu1:0"])

    def test_ctrl_c_and_a_deadline_give_the_summary(self) -> None:
        ping = self.start("ubping", "-S", f"soft:{CLOS}", "-i", 0.01, "host1")
        assert ping.stdout
        self.assertTrue(any(b"seq=2 " in line for line in ping.stdout))
        ping.send_signal(signal.SIGINT)
        self.assertIn(b"0.0% lost", ping.stdout.read())
        self.assertEqual(ping.wait(30), 0)
        self.assertGreater(
            self.json("ubping", "-S", f"soft:{CLOS}", "-f", "-w", 0.2, "host1")["sent"], 1
        )


class Perf(Measuring):
    def test_every_operation_on_every_transport_moves_its_data(self) -> None:
        source = ("-S", f"soft:{CLOS}", "host3", "--verify")
        for op in ("write", "read", "send", "atomic"):
            for extra in ("", "--latency", "--transport ctp", "--spray --flows 3 -b"):
                with self.subTest(op=op, extra=extra):
                    result = self.perf(*source, "--op", op, *extra.split())
                    self.assertTrue(result["verified"])
                    self.assertEqual(result["operations"], 1200 if "-b" in extra else 200)
                    self.assertEqual(result["retransmitted"], 0)
        self.assertEqual(self.perf(*source, "--op", "send", "--transport", "utp")["lost"], 0)

    def test_width_and_delay_show_at_their_true_size(self) -> None:
        self.fabric(CLOS)
        self.assertAlmostEqual(self.perf("host3")["bits_per_second"] / FLIT_RATE, 0.97, delta=0.02)
        before = self.perf("host3", "--latency")["rtt_ns"]["max"]
        self.fault("host3:0", "delay=5us")
        self.assertAlmostEqual(
            self.perf("host3", "--latency")["rtt_ns"]["max"], before + 10000, delta=5
        )
        self.fault("host3:0", "clear", "width=1")
        for op in ("write", "read", "send"):
            share = self.perf("host3", "--op", op)["bits_per_second"] / FLIT_RATE
            self.assertAlmostEqual(share, 0.97 / 4, delta=0.01)

    def test_loss_is_repaired_and_counted(self) -> None:
        self.fabric(CLOS)
        self.fault("host3:0", "loss=0.02")
        result = self.perf("host3", "--verify", "--warmup", 0, "-n", 1000)
        self.assertAlmostEqual(result["retransmitted"] / 17000, 0.02, delta=0.008)
        again = self.perf(
            "host3", "--verify", "--warmup", 0, "-n", 1000, "--retransmit", "go-back-n"
        )
        self.assertGreater(again["retransmitted"], 3 * result["retransmitted"])
        for extra in ((), ("--latency",)):
            self.assertGreater(
                self.perf(
                    "host3", "--op", "send", "--transport", "utp", "-n", 1000, *extra, status=1
                )["lost"],
                0,
            )

    def test_a_black_hole_fails_the_run_by_name(self) -> None:
        self.fabric(CLOS)
        self.fault("leaf1", "route=host3:none")
        document = self.json("ubperf", "host3", status=1)
        self.assertEqual(
            (document["results"], document["failure"]), ([], "write failed: ack timeout")
        )

    def test_spraying_uses_paths_that_one_flow_does_not(self) -> None:
        self.fabric(CLOS)
        self.fault("spine0:0", "width=1")
        self.fault("spine1:0", "width=1")
        self.assertGreater(
            self.perf("host3", "--spray")["bits_per_second"],
            1.6 * self.perf("host3")["bits_per_second"],
        )

    def test_load_raises_latency(self) -> None:
        source = ("-S", f"soft:{CLOS}", "host3", "--latency", "-n", 50)
        loaded = self.perf(*source, "--load")
        self.assertGreater(loaded["rtt_ns"]["p50"], 3 * self.perf(*source)["rtt_ns"]["p50"])
        self.assertGreater(loaded["load_bits_per_second"], 0.8 * FLIT_RATE)

    def test_limits_set_the_exit_status(self) -> None:
        source = ("-S", f"soft:{CLOS}", "host3")
        self.assertEqual(
            self.perf(*source, "--min-bandwidth", "300G", "--max-latency", "1ms")["missed"], []
        )
        self.assertEqual(
            self.perf(*source, "--min-bandwidth", "400Gb/s", status=1)["missed"], ["min-bandwidth"]
        )
        self.perf(*source, "--max-latency", "100us", status=1)
        self.perf(*source, "--max-latency", "100us", "--percentile", 10)

    def test_formats(self) -> None:
        command = ("ubperf", "-S", f"soft:{CLOS}", "host3")
        rows = list(
            csv.DictReader(self.out(*command, "-n", 9, "-s", "1:4,1K", "--csv").splitlines())
        )
        self.assertEqual([row["size"] for row in rows], ["1", "2", "4", "1024"])
        document = self.json(*command, "-t", 0.3, "-i", 0.05, "--histogram")
        result = document["results"][0]
        self.assertEqual(
            sum(line["operations"] for line in document["intervals"]), result["operations"]
        )
        self.assertEqual(sum(part["count"] for part in result["histogram"]), result["operations"])
        self.refused("8 bytes", *command, "-n", 1, "--op", "atomic", "-s", 64, status=0)
        self.assertIn("####", self.out(*command, "-n", 50, "--histogram", "--latency"))

    def test_what_makes_no_sense_is_refused(self) -> None:
        for reason, words in {
            "only sends": "--transport utp host1",
            "one packet": "--transport ctp --op send -s 8K host1",
            "1024, 4096 and 8192": "--mtu 1500 host1",
            "--size wants": "-s 4:2 host1",
            "8 GiB": "-s 256M --depth 64 --verify host1",
            "switch": "leaf0",
            "--from": "host0",
            "needs no listener": "--listen",
        }.items():
            self.refused(reason, "ubperf", "-S", f"soft:{CLOS}", *words.split())


class Captures(Measuring):
    def test_a_capture_gives_the_figures_of_the_run(self) -> None:
        daemon = self.fabric(CLOS, "--capture", "run.pcap")
        self.fault("host3:0", "loss=0.1")
        live = self.ping("-c", 200, "host3", status=1)
        perf = self.perf("host1", "--warmup", 0)
        self.stop(daemon)
        seen = self.json("ubping", "-S", "run.pcap", status=1)
        self.assertEqual((seen["sent"], seen["received"]), (200, live["received"]))
        flows = self.json("ubperf", "-S", "run.pcap")["results"]
        flow = max(flows, key=lambda each: each["size"])
        self.assertEqual((flow["size"], flow["retransmitted"]), (200 * 65536, 0))
        self.assertAlmostEqual(flow["bits_per_second"] / perf["bits_per_second"], 1, delta=0.05)
        self.refused("no round trip", "ubping", "-S", "run.pcap", "192.0.2.1")

    @needs_shared
    def test_the_official_simulators_captures(self) -> None:
        for capture in sorted(NS3.rglob("*.pcap*"))[:3]:
            source = ("-S", capture, "--dialect", "ns3")
            stats = self.json("ubdump", "-r", capture, "--dialect", "ns3", "--stats")
            payload = sum(flow["payload_bytes"] for flow in stats["flows"])
            self.assertEqual(
                sum(each["size"] for each in self.json("ubperf", *source)["results"]), payload
            )
            self.assertGreater(self.json("ubping", *source)["rtt_ns"]["min"], 0)

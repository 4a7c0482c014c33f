"""The capture's own faults, and what else can pass for a fault of the fabric."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import packets as p
from support import ROOT, ProgramTest, needs_plugin

CAPTURES = ROOT / "tests/data/captures"
US, MS, SECOND = 10**3, 10**6, 10**9
NAK = (3, 0)
Timed = list[tuple[int, bytes]]


def data(psn: int, ttl: int = 64, tpns: tuple[int, int] = (1, 2)) -> bytes:
    return p.uboe(p.rtp(1, psn, p.write(64, psn % 65536), tpns), ttl=ttl)


def ack(psn: int, status: tuple[int, int] = (0, 0), ttl: int = 64) -> bytes:
    return p.uboe(p.rtp(2, psn, tpns=(2, 1), status=status), p.B, p.A, ttl=ttl)


def paced(frames: Iterable[bytes], start: int = 10 * SECOND) -> Timed:
    return [(start + 10 * US * i, frame) for i, frame in enumerate(frames)]


def exchange(psns: Iterable[int], ttl: int = 64) -> list[bytes]:
    return [frame for psn in psns for frame in (data(psn, ttl), ack(psn, ttl=ttl))]


def with_drops(frames: Timed, dropped: int) -> bytes:
    """A pcapng file of raw IP that ends with its interface's statistics."""

    def block(kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    blocks = [block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks.append(block(1, struct.pack("<HHI", p.RAW_IP, 0, 0)))
    for ns, frame in frames:
        blocks.append(block(6, struct.pack("<5I", 0, 0, ns // US, len(frame), len(frame)) + frame))
    blocks.append(block(5, struct.pack("<3IHHQI", 0, 0, 0, 5, 8, dropped, 0)))
    return b"".join(blocks)


class Verdicts(ProgramTest):
    def stats(self, capture: str | bytes | Timed, *options: str) -> Any:
        if isinstance(capture, list):
            capture = p.timed_pcap(capture, p.RAW_IP)
        path: Path = CAPTURES / capture if isinstance(capture, str) else self.file("in", capture)
        return self.json("ubdump", "-r", path, "--stats", *options)

    def expect(self, stats: Any, warnings: list[str], info: str = "", **totals: int) -> None:
        findings = [(f["severity"] == "info", f["check"]) for f in stats["findings"]]
        self.assertEqual([check for is_info, check in findings if not is_info], warnings)
        if info:
            self.assertIn((True, info), findings)
        self.assertEqual({key: stats["totals"][key] for key in totals}, totals)

    def test_a_clock_that_steps_back(self) -> None:
        stats = self.stats("clock-step.pcap.gz")
        self.expect(stats, [], "clock-step", clock_steps=1)
        self.assertEqual(round(stats["flows"][0]["goodput_bits_per_second"] / 1e6), 306)
        steady = paced(exchange(range(200)))
        for step in (3 * MS, 7_300 * MS):
            stats = self.stats(steady[:101] + [(ns - step, frame) for ns, frame in steady[101:]])
            self.expect(stats, [], "clock-step", clock_steps=1)
            self.assertAlmostEqual(stats["duration_ns"], 3990 * US, delta=US)
            self.assertEqual(stats["flows"][0]["ack_rtt_ns"]["min"], 10 * US)

    def test_a_frame_out_of_order_is_no_step(self) -> None:
        frames = paced(exchange(range(100)))
        frames[50] = (frames[50][0] - 20 * MS, frames[50][1])
        stats = self.stats(frames)
        self.expect(stats, [], clock_steps=0)
        self.assertEqual(stats["duration_ns"], 1990 * US)

    def test_a_jump_ahead_is_told_from_an_idle_channel(self) -> None:
        frames = exchange(range(100))
        in_flight = self.stats(paced(frames[:101]) + paced(frames[101:], 3600 * SECOND))
        self.expect(in_flight, ["clock-step"], clock_steps=1)
        self.assertLess(in_flight["duration_ns"], 2 * MS)
        idle = self.stats(paced(frames[:100]) + paced(frames[100:], 3600 * SECOND))
        self.expect(idle, [], clock_steps=0)

    def test_drops_excuse_only_what_they_could_have_held(self) -> None:
        self.expect(self.stats("dropped.pcapng.gz"), [], "capture-drops", dropped=20618)
        gap = paced(data(psn) for psn in [*range(20), *range(50, 70)])
        self.expect(self.stats(with_drops(gap, 30)), [], "missing", dropped=30)
        self.expect(self.stats(with_drops(gap, 2)), ["missing"], "capture-drops")
        self.assertIsNone(self.stats(gap)["totals"]["dropped"])

    def test_what_was_acknowledged_was_not_lost(self) -> None:
        stats = self.stats(paced([*exchange(range(5)), data(20), ack(18)]))
        counts = {(f["severity"], f["count"]) for f in stats["findings"] if f["check"] == "missing"}
        self.assertEqual(counts, {("info", 14), ("warning", 1)})

    def test_a_start_in_the_middle_of_a_recovery(self) -> None:
        resent = [*map(data, range(100, 107)), ack(106)]
        for first in ([data(105), data(106), ack(100, NAK)], [ack(100, NAK)]):
            self.expect(self.stats(paced(first + resent)), [], "capture-start")
        self.expect(self.stats(paced([data(105), data(106), *resent[:-1]])), [], "capture-start")
        # A capture that was already running would have shown the first sending.
        other = [(0, data(0, tpns=(8, 9)))]
        self.expect(self.stats(other + paced([data(101), ack(100, NAK), *resent])), ["loss"])

    def test_frames_cut_without_their_length(self) -> None:
        cut = [frame[:80] for frame in exchange(range(10))]
        self.expect(
            self.stats(paced(cut)), [], "capture-cut", truncated=10, malformed=0, payload_bytes=640
        )
        native = p.over_cna(b"\x30" + p.btah(p.WRITE) + p.maetah(200) + bytes(203))
        stats = self.stats(p.pcap([native[:100]], p.USER0))
        self.expect(stats, [], "capture-cut", truncated=1, bad_icrc=0)

    def test_a_damaged_frame_moves_no_state(self) -> None:
        stats = self.stats("bad-icrc-psn.pcap.gz")
        self.expect(stats, ["bad-icrc", "loss"], bad_icrc=1, missing=0, rtp_data=41, late=1)
        self.assertEqual(stats["findings"][1]["count"], 1)
        damaged = [frame[:-1] + bytes([frame[-1] ^ 1]) for frame in (data(9, tpns=(7, 7)), ack(9))]
        stats = self.stats(paced(exchange(range(3)) + damaged))
        self.expect(stats, ["bad-icrc"], bad_icrc=2, rtp_data=3, acks=3)
        self.assertEqual(len(stats["flows"]), 1)

    def test_copies_however_late(self) -> None:
        stats = self.stats("router-any.pcap.gz")
        self.expect(stats, ["loss", "segment-loss"], retransmitted=30, copies=3147)
        doubled = [frame for frame in exchange(range(20)) for _ in range(2)]
        far = [frame for frame in exchange(range(20), ttl=63) for _ in range(2)]
        stats = self.stats(paced(doubled) + paced(far, 11 * SECOND), "--dedup", "10us")
        self.expect(stats, [], rtp_data=20, acks=20, copies=120)

    def test_a_channel_that_begins_again(self) -> None:
        stats = self.stats("two-runs.pcap.gz")
        self.expect(stats, [], "new-run", retransmitted=0, payload_bytes=655360)
        self.assertEqual([flow["run"] for flow in stats["flows"]], [1, 1, 1, 2, 2])
        for again in (1000, 5_000_000, 14_000_000):
            runs = paced(exchange(range(1000, 1020)))
            stats = self.stats(runs + paced(exchange(range(again, again + 20)), 11 * SECOND))
            self.expect(stats, [], "new-run", retransmitted=0, missing=0, late=0)
            self.assertEqual(stats["operations"][0]["answered"], 40)

    def test_lost_acknowledgements_are_no_new_run(self) -> None:
        for count in (1, 8):
            again = paced([*map(data, range(count)), ack(count - 1)], 11 * SECOND)
            stats = self.stats(paced(exchange(range(count))) + again)
            self.expect(stats, ["loss"], retransmitted=count, payload_bytes=64 * count)

    def test_going_back_to_the_start_with_data_open_is_no_new_run(self) -> None:
        """The acknowledgements were lost after the capture point."""
        start = paced([*exchange(range(2)), data(2)])
        again = paced([data(0), ack(1), data(2), ack(2)], 10 * SECOND + 5000 * US)
        stats = self.stats(start + again)
        self.assertEqual([flow["run"] for flow in stats["flows"]], [1])
        self.assertEqual((stats["totals"]["retransmitted"], stats["totals"]["missing"]), (2, 0))

    def test_a_receiver_that_stops_answering(self) -> None:
        stats = self.stats(paced([*exchange(range(10)), *map(data, range(10, 5010))]))
        self.expect(stats, ["unacknowledged"])
        finding = stats["findings"][0]
        self.assertEqual((finding["count"], finding["longest_ns"]), (5000, 49_990 * US))

    def test_each_resend_has_one_cause_and_one_finding(self) -> None:
        stats = self.stats("sack-receiver.pcap.gz")
        self.assertEqual([(f["cause"], f["frames"][0]) for f in stats["findings"]], [("sack", 49)])
        before = [data(6), ack(5, NAK), data(5), data(6), ack(6)]
        after = [data(7), data(8), data(9), ack(7, NAK), data(7), data(8), data(9), ack(9)]
        findings = self.stats(paced(exchange(range(5)) + before + after))["findings"]
        claims = {f["side"]: f["text"].split(" and ")[-1] for f in findings}
        self.assertEqual(claims, {"before": "2 resends in all.", "after": "3 resends in all."})

    def test_spraying_by_the_sender(self) -> None:
        for name in ("spray-lbf.pcap.gz", "spray-sport-native.pcap.gz"):
            self.expect(self.stats(name), [], "reordering", late=40)

    def test_the_entry_of_max_rcv_psn_may_be_clear(self) -> None:
        self.assertNotIn("bit order", str(self.stats("sack-max.pcap.gz")["findings"]))

    def test_one_flow_by_its_number(self) -> None:
        stats = self.stats("two-runs.pcap.gz", "--where", "ub.analysis.flow == 4")
        self.assertEqual([flow["flow"] for flow in stats["flows"]], [4, 5])
        self.expect(stats, [], rtp_data=85, payload_bytes=327680)
        self.assertEqual(
            [(o["operation"], o["answered"]) for o in stats["operations"]], [("Write", 5)]
        )
        capture = CAPTURES / "two-runs.pcap.gz"
        self.refused(
            "no flow 9", "ubdump", "-r", capture, "--stats", "--where", "ub.analysis.flow=9"
        )

    def test_a_capture_as_a_source(self) -> None:
        for name in ("clock-step.pcap.gz", "two-runs.pcap.gz", "dropped.pcapng.gz"):
            self.assertEqual(self.json("ubctl", "-S", CAPTURES / name, "health")["status"], "ok")
        self.assertIn(
            "stepped back", self.out("ubctl", "-S", CAPTURES / "clock-step.pcap.gz", "health")
        )
        result = self.json("ubperf", "-S", CAPTURES / "clock-step.pcap.gz")["results"][0]
        self.assertAlmostEqual(result["bits_per_second"] / 1e6, 306, delta=3)

    @needs_plugin
    def test_the_plugin_agrees(self) -> None:
        names = ["flow", "copy", "retransmitted", "new_run", "clock_step", "after_sack", "ack_rtt"]
        fields = [f"ub.analysis.{name}" for name in names]
        for name in ("clock-step.pcap.gz", "two-runs.pcap.gz", "bad-icrc-psn.pcap.gz"):
            capture = CAPTURES / name
            self.assertEqual(
                self.ubdump_fields(capture, fields), self.tshark_fields(capture, fields)
            )

"""Ascend NPUs in -S hw, through a stand-in for hccn_tool."""

import json
import signal
import time
from collections import Counter
from pathlib import Path
from typing import Any

import npus
from npus import FAIL, HANG, AscendHost
from support import ProgramTest, Terminal

UP, DOWN, LIGHT = "UB UP Electrical", "UB DOWN Electrical", "UB UP Optical"
PORT, AT = "node7-npu1:1/7", "-i 1 -u 1 -p 7"


class AscendTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.env["UBTOOLS_HCCN_TIMEOUT"] = "60"
        self.host = self.make_host("node7")
        for npu in range(2):
            self.host.add_npu(npu, {(0, 1): UP, (1, 7): UP})

    def make_host(self, name: str) -> AscendHost:
        host = AscendHost(self.dir / name, name)
        self.env["UBTOOLS_SOURCE"] = f"hw:{host.root}"
        self.env["UBTOOLS_HCCN_TOOL"] = str(host.tool)
        return host

    def health(self, status: int) -> Any:
        return self.json("ubctl", "health", "--window", 0.01, status=status)

    def findings(self, status: int) -> list[tuple[str, list[str]]]:
        found = self.health(status)["findings"]
        return [(each["check"], each["ports"]) for each in found if each["severity"] != "info"]

    def unknown(self, *reasons: str) -> None:
        text = self.out("ubctl", "health", "--window", 0.01, status=3)
        for reason in reasons:
            self.assertIn(reason, text)

    def snapshot(self, *options: str, status: int = 0) -> Any:
        return json.loads(self.out("ubctl", "snapshot", "--window", 0, *options, status=status))

    def stored(self, npu: int, number: int) -> dict[str, Any]:
        """All that a snapshot has of a port."""
        node = self.snapshot()["nodes"][npu]
        columns = {**node["ports"], **node["readings"][-1]}
        return {key: values[number] for key, values in columns.items() if values[number:]}

    def assert_has(self, actual: dict[str, Any], **expected: Any) -> None:
        self.assertEqual({key: actual.get(key) for key in expected}, expected)


class Reading(AscendTest):
    def test_a_port_is_read_whole(self) -> None:
        events = ("LINK_UP", "Wed Mar 4 05:06:09 2020"), ("LINK_DOWN", "Wed Mar 04 05:06:07 2020")
        self.host.says(f"-g -link_stat {AT}", npus.link_stat(*events))
        self.host.says(f"-g -credit {AT}", npus.credit(shared_used=100, own_used=25))
        self.host.says(f"-g -bit_err {AT}", npus.bit_err("0x1000000001", "0x1a"))
        port = self.stored(1, 23)
        self.assert_has(port, label="1/7", state="up", in_service=1, cna=0x48, fec_mode=2)
        self.assert_has(port, tx_width=4, max_width=4, lane_kbps=106250000, training_state=10)
        self.assert_has(port, eids="::47:200:10:0:abcd:2", link_ups=1, link_downs=1, phy_reinits=3)
        self.assert_has(
            port, down_times_ns=[1583298367 * 10**9], up_times_ns=[1583298369 * 10**9]
        )
        self.assert_has(port, fec_corrected_bits=2**36 + 1, fec_failed_blocks=26)
        self.assert_has(port, credit_allocated=980, credit_used=125, least_credit=405)
        self.assertEqual(port["lanes"]["serdes_snr"], [450000, 451000, 452000, 453000])

    def test_both_spellings_of_the_counters_add_up_alike(self) -> None:
        rest = {"ub_mem_pkt_cnt_rx": 400, "rx_busi_flit_num": 2**63, "crc_error_sum": 6}
        for text in (
            npus.stat(False, ub_ipv6_pkt_cnt_rx=1, ub_compact_pkt_cnt_rx=20, **rest),
            npus.stat(True, ub_glb_ipv6_pkt_cnt_rx=1, ub_clan_pkt_cnt_rx=20, **rest).replace(
                "\n", "\r\n"
            ),
        ):
            self.host.says("-g -stat", text)
            port = self.stored(0, 1)
            self.assert_has(port, rx_packets=421, tx_packets=0, rx_flits=2**63, crc_errors=6)

    def test_an_ethernet_port_has_its_own_counters_and_no_flits(self) -> None:
        self.host.add_npu(1, {(0, 1): UP, (1, 7): "ETH UP Electrical"})
        self.host.says(f"-g -stat {AT}", npus.stat(is_uboe_port=1, core_mib_rxpfcpkts=9))
        self.assert_has(self.stored(1, 23), kind="ethernet", rx_pfc_frames=9, rx_flits=None)
        self.assertNotIn(f"-g -bit_err {AT}", self.host.queries())

    def test_a_cards_eids_name_their_ports_in_the_last_byte(self) -> None:
        text = npus.dev_info(0, {(0, 5): UP})
        text = text.replace(npus.eid(0, (0, 5)), "::20:0:abcd:28")
        self.host.says("-g -dev_info -i 0", text.replace(npus.eid(0), "::20:0:abcd:51"))
        self.assertEqual(self.stored(0, 5)["eids"], "::20:0:abcd:28")

    def test_a_container_counts_its_npus_from_zero_and_a_bare_host_does_not(self) -> None:
        for name, ids in (("container", (0, 1)), ("bare", (1, 5))):
            host = self.make_host(name)
            host.add_npu(1, {(0, 1): UP}, ids[0])
            host.add_npu(5, {(0, 2): UP}, ids[1])
            ports = [each["port"] for each in self.json("ubctl", "ports")["ports"]]
            self.assertEqual(ports, [f"{name}-npu1:0/1", f"{name}-npu5:0/2"])

    def test_only_reading_queries_are_asked_and_raw_keeps_the_answers(self) -> None:
        transcript = self.snapshot("--raw")["transcript"]
        self.assertIn(f"-g -bit_err {AT}: ended with status 0\n{npus.bit_err()}", transcript)
        self.health(0)
        self.out("ubctl", "metrics", "--window", 0.01)
        for query in self.host.queries():
            self.assertRegex(query, r"^-g -\w+ -i \d( -u \d -p \d)?$")

    def test_each_tool_asks_only_for_what_it_shows(self) -> None:
        def asked(*command: str) -> Counter[str]:
            self.out(*command)
            return Counter(query.split()[1] for query in self.host.queries())

        self.host.add_npu(1, {(0, 1): LIGHT, (1, 7): DOWN})
        self.host.says(f"-g -port_info {AT}", npus.port_info(up=False, enabled=False))
        self.assertEqual(asked("ubctl", "ports"), {"-dev_info": 2, "-port_info": 4})
        top = asked("ubtop", "--count", "1", "--interval", "0.1")
        self.assertEqual(set(top), {"-dev_info", "-port_info", "-stat", "-bit_err", "-link_stat"})
        self.assertEqual(top["-stat"] * 4, top["-port_info"] * 3)

    def test_snapshots_of_hosts_with_the_same_addresses_merge(self) -> None:
        (self.dir / "all").mkdir()
        self.out("ubctl", "snapshot", "--window", 0.01, "-o", "all/7.json")
        self.make_host("node8").add_npu(0, {(0, 1): UP})
        self.out("ubctl", "snapshot", "--window", 0.01, "-o", "all/8.json")
        self.env["UBTOOLS_SOURCE"] = "all"
        self.assertEqual(len(self.json("ubctl", "ports")["ports"]), 5)
        self.assertEqual(self.json("ubctl", "health")["findings"], [])

    def test_a_hosts_own_entities_are_listed_beside_its_npus(self) -> None:
        entity = self.host.root / "sys/bus/ub/devices/00001"
        (entity / "port0").mkdir(parents=True)
        (entity / "guid").write_text("cc08-a000-0-2-000000-0000000000000001\n")
        (entity / "port0/linkup").write_text("1\n")
        nodes = self.json("ubctl", "list")["nodes"]
        self.assertEqual([node["port_count"] for node in nodes], [1, 2, 2])
        self.host.says(f"-g -port_info {AT}", npus.port_info(lanes=1))
        self.assertEqual(self.findings(1), [("link-width", [PORT])])


class Judging(AscendTest):
    def test_an_enabled_port_that_is_down_is_a_fault_and_an_unused_one_is_not(self) -> None:
        self.host.add_npu(1, {(0, 1): UP, (1, 7): DOWN})
        self.host.says(f"-g -port_info {AT}", npus.port_info(up=False, enabled=False))
        self.assertEqual(self.findings(0), [])
        self.host.says(f"-g -port_info {AT}", npus.port_info(up=False))
        self.assertEqual(self.findings(2), [("link-down", [PORT])])
        self.assertIn(PORT, self.out("ubctl", "counters"))
        self.host.does("-g -port_info", "echo 'Please specify a valid cmd.'; exit 4")
        (self.host.root / f"answers/-g -port_info {AT}").unlink()
        self.unknown(PORT)

    def test_each_fault_of_a_link_is_found(self) -> None:
        faults = [
            ("link-width", 1, "port_info", npus.port_info(lanes=2)),
            ("link-rate", 1, "port_info", npus.port_info(rate="53.125G")),
            ("ber-pre-fec", 1, "bit_err", npus.bit_err("$((n * 5000000000))")),
            ("ber-post-fec", 2, "bit_err", npus.bit_err(failed="$((n * 9000000))")),
            ("link-retry", 1, "stat", npus.stat(retry_req_sum="$((n * 9000000))")),
            ("drops", 1, "stat", npus.stat(drop_ind_cnt_rx="$((n * 9000))")),
            ("congestion", 1, "credit", npus.credit(shared_used=500, own_used=30)),
        ]
        for check, status, query, text in faults:
            with self.subTest(check):
                self.host.says(f"-g -{query} {AT}", text)
                try:
                    self.assertEqual(self.findings(status), [(check, [PORT])])
                finally:
                    for path in (self.host.root / "answers").glob(f"*{AT}*"):
                        path.unlink()

    def test_recent_outages_are_a_flap_in_any_time_zone(self) -> None:
        kinds = ["LINK_UP", "LINK_DOWN"] * 5
        times = [time.asctime(time.gmtime(time.time() - 20 - 4 * i)) for i in range(10)]
        self.host.says(f"-g -link_stat {AT}", npus.link_stat(*zip(kinds, times)))
        self.env["TZ"] = "CST-8"
        self.assertEqual(self.findings(2), [("link-flap", [PORT])])


class Gaps(AscendTest):
    def test_without_a_tool_nothing_is_healthy(self) -> None:
        self.env["UBTOOLS_HCCN_TOOL"] = str(self.dir / "absent")
        self.unknown("hccn_tool", "No such file")
        self.env["UBTOOLS_HCCN_TOOL"] = str(self.file("plain", "text"))
        self.unknown("hccn_tool", "Permission denied")
        del self.env["UBTOOLS_HCCN_TOOL"]
        self.unknown("UBTOOLS_HCCN_TOOL")

    def test_each_way_to_fail_is_a_named_gap(self) -> None:
        whole = npus.dev_info(1, {(0, 1): UP, (1, 7): UP})
        denied = "echo 'permission denied: pls check this cmd run permission.' >&2; exit 2"
        cases = [
            ("dev_info -i 1", FAIL, "Cmd execute failed!"),
            ("dev_info -i 1", "exit 0", "status 0 and no answer"),
            ("dev_info -i 1", f"printf %s '{whole[:400]}'", "does not understand"),
            ("dev_info -i 1", f"printf %s '{whole.replace('UP', 'XY')}'", "does not understand"),
            (f"stat {AT}", denied, "run as root"),
            (f"stat {AT}", f"printf %s '{npus.stat(crc_error_sum='-1')}'", "does not understand"),
            (f"bit_err {AT}", "kill -KILL $$", "signal 9"),
            (f"port_info {AT}", r"printf '\033[2J\377\0'; exit 1", "?[2J??"),
            (f"serdes {AT}", FAIL, "Cmd execute failed!"),
        ]
        for query, script, reason in cases:
            with self.subTest(query=query, reason=reason):
                self.host.does(f"-g -{query}", script)
                try:
                    self.unknown("node7-npu1", reason)
                finally:
                    (self.host.root / f"answers/-g -{query}").unlink()
                    self.host.add_npu(1, {(0, 1): UP, (1, 7): UP})

    def test_queries_that_a_tool_lacks_are_replaced_or_done_without(self) -> None:
        for query in ("port_info", "bit_err", "credit", "version"):
            (self.host.root / f"answers/-g -{query}").unlink()
        self.host.does("-g -serdes", FAIL)
        self.host.says("-g -version", "Version 9\n")
        heads = ["NPU", "UDie", "Port", "Speed", "Cap", "Width", "Status"]
        self.host.says("-g -speed", npus.table(heads, [[0, 0, 1, "200 G", "X4", "X2", "down"]]))
        self.host.says("-g -fec", npus.table(["NPU", "rs_mode"], [[0, "128 T2"]]))
        port = self.stored(0, 1)
        self.assert_has(port, tx_width=2, max_width=4, lane_kbps=106250000, fec_mode=1)
        self.host.says("-g -port_info", npus.port_info())
        self.assert_has(self.stored(0, 1), fec_corrected_bits=0x777, fec_failed_blocks=1)
        self.health(0)

    def hang(self, query: str) -> Path:
        self.host.does(query, f"echo $$ >>'{self.dir}/hung'; {HANG}")
        return self.dir / "hung"

    def test_an_npu_that_hangs_is_given_up_and_nothing_is_left_running(self) -> None:
        host = self.host = self.make_host("node9")
        host.add_npu(0, {(die, port): UP for die in range(2) for port in range(9)})
        hung = self.hang("-g -port_info")
        self.env["UBTOOLS_HCCN_TIMEOUT"] = "1.5"
        gaps = [gap["text"] for gap in self.snapshot(status=2)["gaps"]]
        self.assertIn("node9-npu0 (8 ports): hccn_tool -port_info gave no answer in 1.5 s", gaps[0])
        asked = {query.split()[1] for query in host.queries()}
        self.assertEqual(asked, {"-dev_info", "-port_info"})
        for pid in hung.read_text().split():
            self.assertFalse(Path("/proc", pid).exists())

    def test_a_signal_ends_the_tool_too(self) -> None:
        hung = self.hang("-g -dev_info -i 1")
        process = self.start("ubctl", "list")
        self.wait_for(lambda: hung.exists() and hung.read_text(), "the query")
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(30), -signal.SIGTERM)
        self.assertFalse(Path("/proc", hung.read_text().strip()).exists())

    def test_leaving_ubtop_ends_the_tool_too(self) -> None:
        hung = self.hang("-g -dev_info -i 1")
        terminal = Terminal(self)
        terminal.tmux("new-window", "ubtop")
        self.wait_for(lambda: hung.exists() and hung.read_text(), "the query")
        terminal.press("q")
        self.wait_for(lambda: not Path("/proc", hung.read_text().strip()).exists(), "its end")


class Modules(AscendTest):
    def setUp(self) -> None:
        super().setUp()
        for npu in range(2):
            self.host.add_npu(npu, {(0, 1): LIGHT})

    def test_a_ports_lanes_pass_through_two_modules_that_other_npus_control(self) -> None:
        for npu in range(2):
            users = [f"npu{n}_die0_port1_lane{2 * npu + i}" for n in range(2) for i in range(2)]
            self.host.says(f"-g -optical -i {npu}", npus.module_list([f"Optical_{9 + npu}"]))
            answer = npus.module(f"SN{npu}", users, dark=None if npu else 3)
            self.host.says(f"-g -optical -i {npu} -optical_id 0", answer)
        snapshot = self.snapshot()
        first = snapshot["modules"][0]
        self.assert_has(first, label="Optical_9", vendor="Example Optics", part_number="EX-800")
        self.assert_has(first, serial_number="SN0", temperature_celsius=47, supply_volts=3.2871)
        self.assert_has(first["low_alarm"], rx_power_dbm=-9, bias_ma=1, temperature_celsius=-5)
        self.assert_has(first["low_warning"], rx_power_dbm=-6, temperature_celsius=0)
        lanes = snapshot["nodes"][1]["ports"]["lanes"][1]
        names = ["node7-npu0/Optical_9"] * 2 + ["node7-npu1/Optical_10"] * 2
        self.assert_has(lanes, module=names, module_lane=[2, 3, 2, 3], loss_flags=[0, 4, 0, 0])
        self.assert_has(lanes, bias_ma=[7.5] * 4, host_snr_db=[24.5] * 4, media_snr_db=[23.25] * 4)
        # The tool prints both 1 mW and no light as 0 dBm.
        self.assert_has(lanes, tx_power_dbm=[0] * 4, rx_power_dbm=[-1.25, -40, -1.25, -1.25])

    def test_a_board_that_lists_no_modules_is_read_by_port(self) -> None:
        self.host.does("-g -optical", FAIL)
        self.health(3)
        uses = [f"optical_{6 - lane // 2}_lane_{5 + lane % 2 * 2}" for lane in range(4)]
        for npu in range(2):
            self.host.says(f"-g -optical -i {npu} -u 0 -p 1", npus.port_optics(uses))
        self.health(0)
        snapshot = self.snapshot()
        self.assertEqual(
            [each["label"] for each in snapshot["modules"]], ["Optical_6", "Optical_5"]
        )
        lanes = snapshot["nodes"][0]["ports"]["lanes"][1]
        self.assert_has(lanes, module_lane=[5, 7, 5, 7], rx_power_dbm=[-1.25] * 4)


class Pinging(AscendTest):
    def answer(self, *lines: str) -> None:
        self.host.says("-t -ub_ping", "".join(f"{x}\n" for x in ("device 0 EID a to b", *lines)))

    def test_each_end_is_an_npu_a_port_or_an_eid(self) -> None:
        replies = ["recv seq:0,time:0.251000ms", "recv seq:1,time:1.002000ms"]
        self.answer(*replies, "2 packets transmitted, 2 received, 0.00% packet loss")
        for ends, npu, source, target in (
            (["npu0"], 1, "::3f:200:10:0:abcd:2", "::3f:200:10:0:abcd:1"),
            (["--from", "node7-npu0:0/1", PORT], 0, "::1:200:10:0:abcd:1", "::47:200:10:0:abcd:2"),
            (["--from", npus.eid(1, (0, 1)), "::5:0:7"], 1, "::1:200:10:0:abcd:2", "::5:0:7"),
        ):
            result = self.json("ubping", "-c", 2, "-i", 0.02, "-s", 128, *ends)
            self.assert_has(result, sent=2, received=2, method="hccn_tool")
            self.assert_has(result["rtt_ns"], min=251000, max=1002000)
            expected = f"-t -ub_ping -i {npu} -src_eid {source} -dst_eid {target}"
            self.assertEqual(self.host.queries()[-1], f"{expected} -pkt 128 -cnt 2 -interval 20")

    def test_loss_is_a_fault_and_a_failure_is_not_loss(self) -> None:
        lines = ["recv time out seq:0", "recv seq:1,time:0.300000ms", "pkt send fail seq:2"]
        self.answer(*lines, "3 packets transmitted, 1 received, 66.67% packet loss")
        self.assert_has(self.json("ubping", "-c", 3, "npu1", status=1), sent=3, received=1)
        self.answer(*lines, "3 packets transmitted, 3 received, 0.00% packet loss")
        self.refused("does not understand", "ubping", "-c", 3, "npu1")
        self.host.does("-t -ub_ping", f"echo 'device 0 EID a to b'; {FAIL}")
        self.refused("Cmd execute failed!", "ubping", "-c", 3, "npu1")
        self.refused("at most 4046 bytes", "ubping", "-s", 4047, "npu1")
        self.refused("no NPU of this host", "ubping", "--from", "::9:9:9", "npu1")

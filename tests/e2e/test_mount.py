"""The real hw source over soft-ub's mount, and snapshots of a cluster taken through it."""

import errno
import fcntl
import os
import struct
from typing import Any

from mounting import Mounting
from support import REFERENCE, ROOT, read_table

CLOS = "clos:leaves=2,spines=2,hosts=2"


class Firmware(Mounting):
    def test_health_finds_through_the_firmware_what_was_done_to_the_links(self) -> None:
        self.fabric(CLOS)
        self.mount("m")
        hw = ["-S", "hw:m", "--names", "m/names.csv"]
        self.assertEqual(self.findings(*hw, status=0), set())
        self.fault("leaf0:2", "ber=3e-4")
        self.fault("host1:0", "loss=0.05")
        self.fault("leaf1:2", "flap=0.05")
        wanted = {
            ("ber-post-fec", "leaf0:2", "spine0:0"),
            ("drops", "host1:0", "leaf0:1"),
        }
        found = self.findings(*hw, status=2)
        self.assertLessEqual(wanted, found)
        self.assertIn(("link-flap", "leaf1:2"), {each[:2] for each in found})

    def test_counters_history_and_versions_agree_with_soft(self) -> None:
        self.fabric("clos:leaves=1,spines=1,hosts=34")  # the leaf needs two dies
        self.mount("m")
        self.fault("leaf0", "firmware=B0A02_1053")
        for fault in ("loss=0.5", "ber=3e-4", "down", "clear"):
            self.fault("leaf0:33", fault)
        hw = ["-S", "hw:m", "--names", "m/names.csv"]
        before, found, after = (
            self.json("ubctl", *source, "counters", "leaf0:33")["ports"][0]["counters"]
            for source in ([], hw, [])
        )
        before["last_down_ns"] -= before["last_down_ns"] % 10**9
        self.assertEqual((found["link_downs"], found["link_ups"]), (1, 2))
        self.assertGreater(min(found["rx_error_drops"], found["fec_failed_blocks"]), 0)
        for name, value in found.items():
            if before[name] is not None:
                self.assertTrue(before[name] <= value <= after[name], name)
        self.assertEqual(self.json("ubctl", *hw, "show", "leaf0")["node"]["firmware"], "B0A02_1053")

    def test_the_phy_reply_is_laid_out_as_the_reference_has_it(self) -> None:
        self.fabric("mesh:3")
        self.fault("npu0:1", "width=2", "rate=53.125")
        call = bytearray(struct.pack("<7I", 0x81, 8, 0, 0, 1, 0x80001, 8192) + bytes(12 + 8192))
        with (self.mount("m") / "dev/fwctl/fwctl0").open("r+b", buffering=0) as device:
            fcntl.ioctl(device, 0xC00053B0 | len(call) << 16, call)
            with self.assertRaises(OSError) as refusal:
                fcntl.ioctl(device, 0x9A01, bytes(32))
        self.assertEqual(refusal.exception.errno, errno.EFAULT)
        reply = int.from_bytes(call[40:], "little")
        found = {
            row["counter"]: reply >> 32 * int(row["word"]) + int(row["lsb"])
            & (1 << int(row["width"])) - 1
            for row in read_table(REFERENCE / "fwctl-counters.tsv")
            if row["query"] == "port_info.ub_phy"
        }
        wanted = {"fec": 2, "phy_mode_ctrl": 1, "sds_rate": 4, "cur_rx_lane_num": 2}
        wanted |= {"init_succ_tx_lane_num": 4, "dl_link": 1, "phy_link": 1, "lstm_state": 10}
        self.assertEqual({name: found[name] for name in wanted}, wanted)


class Mount(Mounting):
    def names(self) -> list[str]:
        nodes = self.json("ubctl", "topo")["nodes"]
        self.file("names.csv", "".join(f"{node['guid']},{node['name']}\n" for node in nodes))
        return ["--names", "names.csv"]

    def test_hw_agrees_with_soft(self) -> None:
        self.fabric(CLOS)
        self.mount("m")
        hw = ["ubctl", "-S", "hw:m", "--names", "m/names.csv"]
        self.assertIs(self.json(*hw, "list")["simulated"], True)
        self.fault("leaf0:2", "width=2")
        self.fault("leaf1:2", "down")
        self.fault("leaf1:0", "rate=25.78125")
        for command in (
            "topo",
            "topo stats",
            "route leaf0",
            "trace host0 host3",
            "config dump leaf0 --ports",
        ):
            self.assertEqual(self.json(*hw, *command.split()), self.json("ubctl", *command.split()))
        of_a_host = dict.fromkeys(("cna", "chip", "die", "firmware_port"))
        ports = [port | of_a_host for port in self.json(*hw, "ports")["ports"]]
        self.assertEqual(ports, self.json("ubctl", "ports")["ports"])

    def test_a_link_that_carries_nothing_is_not_up_though_linkup_says_so(self) -> None:
        self.fabric("mesh:3")
        self.fault("npu0:0", "stuck")
        folder = self.mount("m")
        self.assertEqual((folder / "sys/bus/ub/devices/00001/port0/linkup").read_text(), "1\n")
        self.assertEqual(len(self.links("hw:m")), 2)
        self.assertEqual(
            self.json("ubctl", "-S", "hw:m", "ports", "cna:1:0")["ports"][0]["state"], "trained"
        )

    def test_the_config_file_has_the_kernels_quirks(self) -> None:
        self.fabric(CLOS)
        entity = self.mount("m") / "sys/bus/ub/devices/00002"
        self.assertEqual((entity / "numa").read_text(), "0x00\n")
        config = os.open(entity / "config", os.O_RDWR)
        self.addCleanup(os.close, config)
        self.assertEqual(os.pread(config, 6, 3), bytes([0, 4, 0, 0, 0, 0]))
        for count in (1, 4096):
            with self.assertRaises(OSError) as refusal:
                os.pread(config, count, 0)
            self.assertEqual(refusal.exception.errno, errno.EINVAL)
        self.assertEqual(os.pwrite(config, b"\x09", 4), 1)
        self.assertEqual(os.pread(config, 2, 4), b"\x04\0")
        self.fault("leaf0", "silent")
        self.assertEqual(os.pread(config, 4, 4), b"\xff" * 4)
        self.refused("does not answer", "ubctl", "list", status=1)
        self.refused("does not answer", "ubctl", "-S", "hw:m", "list", status=1)

    def test_writes_are_read_back_and_resets_go_through_the_guarded_files(self) -> None:
        self.fabric(CLOS)
        self.mount("m")
        self.mount("c", "--cluster", "leaf0")
        hw = ["ubctl", "-S", "hw:m", *self.names()]
        self.call(*hw, "config", "set", "leaf0", "mtu_cfg=8192")
        self.assertEqual(self.json("ubctl", "show", "leaf0")["node"]["mtu_bytes"], 8192)
        self.call(*hw, "config", "set", "leaf0", "4.w=9", "--yes", status=1)
        self.call(*hw, "port", "reset", "leaf0:2", "--yes")
        self.refused("does not allow", *hw, "config", "set", "host0", "dev_rst=1", "--force")
        self.refused(
            "does not allow", "ubctl", "-S", "hw:c", "port", "reset", "entity:1:3", "--force"
        )
        ports = self.json("ubctl", "counters", "leaf0")["ports"]
        self.assertEqual([port["counters"]["link_downs"] for port in ports], [0, 0, 1, 0])

    def run_ssh_loop(self) -> None:
        page = (ROOT / "docs" / "hardware.md").read_text()
        loop = page[page.index("    rm -rf cluster") :].partition("\n\n")[0]
        self.call("sh", "-c", loop, status=None)

    def collect(self, nodes: list[str], *options: str) -> Any:
        """Runs the ssh loop of docs/hardware.md, with an `ssh` that reads a host's mount."""
        for node in nodes:
            self.mount(node, "--cluster", node, *options)
        ssh = '#!/bin/sh\nshift $(($# - 4))\nexec ubtools -S "hw:$1" snapshot --window 0.05\n'
        self.file("bin/ssh", ssh).chmod(0o755)
        self.env["PATH"] = f"{self.dir / 'bin'}:{self.env['PATH']}"
        self.file("hosts.txt", "\n".join(nodes) + "\n")
        self.run_ssh_loop()
        return self.json("ubctl", "-S", "cluster", *self.names(), "topo")

    def test_a_meshs_snapshots_give_its_whole_topology(self) -> None:
        self.fabric("mesh:3x2")
        merged = self.collect([f"npu{i}" for i in range(6)])
        self.assertEqual(merged["links"], self.json("ubctl", "topo")["links"])
        self.assertEqual({node["state"] for node in merged["nodes"]}, {"observed"})
        self.assertIs(merged["simulated"], True)

    def test_a_host_that_fails_makes_the_status_unknown(self) -> None:
        self.fabric("mesh:2")
        self.collect(["npu0", "npu1"])
        self.call("ubctl", "-S", "cluster", "health")
        self.file("hosts.txt", "npu0\nnpu1\nlost\n")
        self.run_ssh_loop()
        self.assertIn("lost.json", self.out("ubctl", "-S", "cluster", "health", status=3))

    def test_with_blank_neighbours_no_link_is_made_up(self) -> None:
        self.fabric("mesh:3")
        merged = self.collect(["npu0", "npu1", "npu2"], "--blank-neighbours")
        self.assertEqual(
            ([node["ports_up"] for node in merged["nodes"]], merged["links"]), ([2] * 3, [])
        )

    def test_a_closs_switches_are_not_observed(self) -> None:
        self.fabric(CLOS)
        merged = self.collect([f"host{i}" for i in range(4)])
        states = {
            node["name"]: node["state"] for node in merged["nodes"] if node["type"] == "switch"
        }
        self.assertEqual(states, {"leaf0": "not observed", "leaf1": "not observed"})
        self.assertEqual(len(merged["links"]), 4)

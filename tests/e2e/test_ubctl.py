"""ubctl's commands on a running soft-ub, and on the capture of their packets."""

from typing import Any

from support import REFERENCE, ProgramTest, Terminal, read_table

CLOS = "clos:leaves=2,spines=2,hosts=2"


class Registers(ProgramTest):
    def get(self, target: str, register: str, *options: str) -> int:
        return int(self.out("ubctl", *options, "config", "get", "-q", target, register), 16)

    def test_the_tables_hold_every_field_of_the_reference(self) -> None:
        keys = ("slice", "register", "field", "offset", "lsb", "width", "count", "stride")
        reference = read_table(REFERENCE / "config-space.tsv")
        misprints = {
            "correctable_mask": "RW",
            "eventq_ovfl_err_resp": "RW",
            "flit_error_log_valid": "RW1C",
        }
        for row in reference:
            row["access"] = misprints.get(
                row["register"], misprints.get(row["field"], row["access"])
            )
        wanted = [
            (*(row[k] for k in keys[:3]), *(int(row[k], 0) for k in keys[3:]))
            + (row["access"].split("_")[0],)
            for row in reference
        ]
        fields = self.json("ubctl", "config", "list")["fields"]
        self.assertCountEqual([tuple(f[k] for k in (*keys, "access")) for f in fields], wanted)
        self.assertEqual((len(fields), len({f["slice"] for f in fields})), (606, 28))

    def test_names_and_offsets_reach_the_same_bits(self) -> None:
        self.fabric(CLOS)
        self.assertEqual(self.get("leaf0", "primary_cna"), 5)
        self.assertEqual(self.get("cna:5", "0x68"), 5)
        self.assertEqual(self.get("eid:5", "totals.total_ports"), 4)
        self.assertEqual(self.get("leaf0:3", "current_tx_width"), 4)
        self.assertEqual(self.get("leaf0", hex(0x80000 + 3 * 0x40000 + 0x700) + ".b"), 3)
        self.refused("did you mean primary_cna", "ubctl", "config", "get", "leaf0", "primery_cna")
        self.refused("belongs to a port", "ubctl", "config", "get", "leaf0", "link_disable")
        self.refused("no aligned offset", "ubctl", "config", "get", "leaf0", "0x69")

    def test_dump_follows_the_capability_bitmaps(self) -> None:
        self.fabric(CLOS)
        slices = self.json("ubctl", "config", "dump", "leaf0:2")["slices"]
        fields = {f["field"]: f for f in slices[0]["fields"]}
        bitmap = fields["port_cap_bitmap"]["value"]
        numbers = [n for n in range(32) if (bitmap | 1) >> n & 1]
        self.assertEqual([s["offset"] // 0x400 for s in slices], numbers)
        self.assertEqual(fields["port_index"]["value"], 2)

    def test_set_asks_first_and_reads_back(self) -> None:
        self.fabric(CLOS)
        narrow = ["ubctl", "config", "set", "leaf0:2", "target_tx_width=x2", "retrain_link=1"]
        self.refused("give --yes", *narrow)
        self.assertEqual(self.json(*narrow, "--dry-run")["changes"][0]["result"], "dry run")
        self.assertEqual(self.get("leaf0:2", "target_tx_width"), 4)
        change = self.json(*narrow, "--yes")["changes"][0]
        self.assertEqual((change["old"] ^ change["read_back"], change["result"]), (0x600, "done"))
        self.assertEqual(self.get("spine0:0", "current_rx_width"), 2)
        self.call("ubctl", "port", "reset", "leaf0:2", "--yes")
        self.assertEqual(self.get("spine0:0", "current_rx_width"), 4)

    def test_read_only_bits_masks_and_flags_that_a_one_clears(self) -> None:
        self.fabric(CLOS)
        self.refused("read-only", "ubctl", "config", "set", "leaf0", "total_ports=9")
        self.assertIn(
            "not taken", self.out("ubctl", "config", "set", "leaf0", "4=9", "-y", status=1)
        )
        self.call("ubctl", "config", "set", "leaf0", "upi=0x1200:0x7f00", "--yes")
        self.assertEqual(self.get("leaf0", "upi"), 0x12FF)
        self.fault("leaf0:2", "width=1", "rate=25.78125")
        self.fault("leaf0:2", "clear")
        flag = "correctable_status.link_{}_reduced".format
        self.call("ubctl", "config", "set", "leaf0:2", flag("width") + "=1")
        self.assertEqual([self.get("leaf0:2", flag(f)) for f in ("width", "speed")], [0, 1])

    def test_ports_go_down_and_come_back(self) -> None:
        self.fabric(CLOS)
        link = frozenset(("leaf0:2", "spine0:0"))
        self.refused("give --yes", "ubctl", "port", "disable", "leaf0:2")
        self.assertIn(link, self.links("soft"))
        self.call("ubctl", "port", "disable", "leaf0:2", "--yes")
        self.assertNotIn(link, self.links("soft"))
        self.assertIn("disabled", self.out("ubctl", "ports", "--down"))
        self.call("ubctl", "port", "enable", "leaf0:2")
        self.assertIn(link, self.links("soft"))

    def test_a_capture_knows_the_registers_that_were_seen(self) -> None:
        daemon = self.fabric(CLOS, "--capture", "c.pcap")
        self.get("leaf0:2", "phy_link_status1")
        self.stop(daemon)
        self.assertEqual(self.get("cna:5:2", "current_tx_width", "-S", "c.pcap"), 4)
        unseen = ["config", "get", "cna:5:3", "current_tx_width"]
        self.refused("not known to this source", "ubctl", "-S", "c.pcap", *unseen)
        self.refused(
            "cannot be changed", "ubctl", "-S", "c.pcap", "config", "set", "cna:5", "upi=1"
        )
        self.assertTrue(self.json("ubctl", "-S", "c.pcap", "list")["simulated"])
        sums = self.json("ubctl", "-S", "c.pcap", "counters", "cna:5")["ports"]
        self.assertEqual([port["counters"]["rx_packets"] for port in sums], [1])
        fields = ["ub.register.name", "ub.register.value"]
        last = self.ubdump_fields(self.dir / "c.pcap", fields)[-1]
        self.assertEqual(last[fields[0]], "port 2 port_cap1_link.phy_link_status1")
        self.assertIn("current_tx_width=x4", last[fields[1]])


class Routes(ProgramTest):
    def trace(self, status: int) -> Any:
        return self.json("ubctl", "trace", "host0", "host3", status=status)

    def test_routes_go_round_a_dead_link(self) -> None:
        self.fabric(CLOS)
        self.assertEqual(self.trace(0)["arriving"], 2)
        self.fault("spine0:1", "down")
        self.assertEqual(self.json("ubctl", "route", "leaf0", "host3")["routes"][0]["ports"], [3])
        paths = [path["ports"] for path in self.trace(0)["paths"]]
        self.assertEqual(paths, [["host0:0", "leaf0:3", "spine1:1", "leaf1:1"]])

    def test_loops_and_black_holes(self) -> None:
        self.fabric(CLOS)
        self.fault("spine0", "route=host3:0")
        self.fault("spine1", "route=host3:none")
        ends = {(path["result"], path["ends_at"]) for path in self.trace(1)["paths"]}
        self.assertEqual(ends, {("loop", "leaf0"), ("black hole", "spine1")})
        self.refused("no answer", "ubctl", "config", "get", "host3", "eid")
        self.fault("spine0", "clear")
        self.assertEqual(self.trace(1)["arriving"], 1)


class Names(ProgramTest):
    def test_a_name_map_and_ub_ids(self) -> None:
        self.fabric(CLOS)
        guid = self.json("ubctl", "show", "leaf0")["node"]["guid"]
        self.file("names.csv", f"Name;GUID\r\nlf-r0-01;{guid.upper()}\r\n")
        self.file("ub.ids", "fffe  Us\n\t5003  Our switch\nC 03  Switches\n\t00  Plain switch\n")
        node = self.json("ubctl", "--names", "names.csv", "show", "lf-r0-01", "--ids", "ub.ids")
        found = [node["node"][key] for key in ("guid", "device", "class")]
        self.assertEqual(found, [guid, "Our switch", "Plain switch"])
        self.refused("did you mean leaf0", "ubctl", "show", "laef0")


class Shell(ProgramTest):
    def test_a_script_keeps_its_fabric_and_stops_at_trouble(self) -> None:
        script = b"# try\r\nport disable npu0:0 -y\n\nports --down\nshow nobody\nlist\n"
        done = self.call("ubctl", "-S", "soft:mesh:3", "shell", stdin=script, status=2)
        self.assertRegex(done.stdout, r"npu1:0 +down")
        self.assertNotIn("GUID", done.stdout)

    def test_completion_and_history_at_a_terminal(self) -> None:
        terminal = Terminal(self)
        terminal.press(f"ubctl -S soft:{CLOS} shell", "Enter")
        terminal.expect("^ubctl>")
        terminal.press("conf", "Tab", "g", "Tab", "sp", "Tab", "1:1 current_tx_w", "Tab", "Enter")
        terminal.expect(r"current_tx_width +RO +4 +x4")
        terminal.press("port disable leaf0:2", "Enter")
        terminal.expect(r"Go ahead\? \[y/N\]")
        terminal.press("n", "Enter")
        terminal.expect(r"nothing was changed\n.*\nubctl>")
        terminal.press("C-l", "Up", "Up")
        terminal.expect("^ubctl> config get spine1:1 current_tx_width")
        terminal.press("C-c")
        terminal.expect(r"^ubctl> *$")
        terminal.press("exit", "Enter")
        terminal.expect(r"^\$ *$")

"""ubdump's options and outputs."""

import json

import packets as p
from support import BUILD, ProgramTest

FRAMES = [
    p.uboe(p.rtp(1, 5, p.write(64, tassn=9))),
    p.ip(6, bytes(20)),
    p.uboe(p.rtp(2, 5, tpns=(2, 1)), p.B, p.A),
    p.uboe(p.rtp(1, 6, p.btah(p.READ, 10) + p.maetah(4096))),
]


class Ubdump(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.capture = self.file("in.pcap", p.pcap(FRAMES))

    def dump(self, *options: str) -> str:
        return self.out("ubdump", "-r", self.capture, *options)

    def test_lines(self) -> None:
        self.assertEqual(
            self.dump("-nn", "-c", "1"),
            "1 00:00:00.000000000 192.0.2.1 > 192.0.2.2: "
            "RTP Write tpn 1>2 psn 5 last tassn 9 addr 0x1000 len 64\n",
        )
        self.assertIn("\n3 0.000002000 192.0.2.2 > 192.0.2.1: RTP TPACK", self.dump("-ttt"))
        self.assertIn("\n3 1970-01-01 00:00:00.000002000 ", self.dump("-tttt"))

    def test_tree_and_bytes(self) -> None:
        self.assertRegex(self.dump("-vc1"), r"Opcode +0x03 \(Write\) +ub.btah.ta_opcode\n")
        self.assertNotIn("rsvd", self.dump("-v"))
        self.assertIn("ub.rtph.rsvd0", self.dump("-vv"))
        self.assertIn("\t0x0000:  4500 0088 0000 4000", self.dump("-x"))

    def test_fields_are_empty_when_absent(self) -> None:
        output = self.dump("-e", "frame.number", "-e", "ub.maetah.length", "-e", "ub.op")
        self.assertEqual(output, "1\t64\tWrite\n3\t\tTPACK\n4\t4096\tRead\n")

    def test_json(self) -> None:
        lines = [json.loads(line) for line in self.dump("--json").splitlines()]
        self.assertEqual([(x["schema"], x["frame"]) for x in lines], [(1, 1), (1, 3), (1, 4)])
        self.assertEqual(lines[2]["fields"]["ub.maetah.address"], 0x1000)
        chosen = json.loads(self.dump("--json", "-c1", "-e", "ub.atah.rspst", "-e", "ip.src"))
        self.assertEqual(chosen["fields"], {"ub.atah.rspst": None, "ip.src": p.A})

    def test_where(self) -> None:
        cases = {
            "ub.rtph.psn == 5": "1 3",
            "ub.rtph.psn>0x5": "4",
            "ub.btah.ta_opcode == write": "1",
            "ub.btah.ta_opcode != Write": "4",
            "ub.rtph.tp_opcode == 'RTP data' and ub.maetah.length & 0x1000": "4",
            "not ub.maetah.length": "3",
            "ip.src == 192.0.2.2 || (ub.op == Read && !(ub.dst == 192.0.2.1))": "3 4",
            "frame.time_relative <= 2us": "1 3",
        }
        for condition, frames in cases.items():
            found = self.dump("--where", condition, "-e", "frame.number")
            self.assertEqual(found.split(), frames.split(), condition)

    def test_bpf_keeps_frame_numbers(self) -> None:
        self.assertEqual(self.dump("-e", "frame.number", "src", "host", p.B), "3\n")

    def test_writing_keeps_the_chosen_frames_whole(self) -> None:
        self.assertEqual(self.dump("-w", "out.pcap", "--where", "ub.rtph.psn == 6"), "")
        self.assertEqual((self.dir / "out.pcap").read_bytes()[40:], FRAMES[3])
        self.refused("overwrite the input", "ubdump", "-r", self.capture, "-w", "in.pcap")
        self.assertEqual(self.capture.read_bytes(), p.pcap(FRAMES))

    def test_a_full_disk_is_an_error(self) -> None:
        self.refused("No space", "ubdump", "-r", self.capture, "-w", "/dev/full")
        self.refused("standard output", "sh", "-c", "ubdump -r in.pcap >/dev/full")

    def test_bad_usage_names_its_cause(self) -> None:
        cases = {
            "did you mean ub.rtph.psn?": ["-e", "ub.rtph.pns"],
            "did you mean --dialect?": ["--dial", "ns3"],
            "wants spec or ns3": ["--dialect", "ns4"],
            "from 1 to 65535": ["--port", "65536"],
            "--count needs a value": ["-c"],
            "expected a number, not 'x'": ["--where", "ub.rtph.psn == x"],
            "expected ')' at the end": ["--where", "(ub.rtph.psn"],
            "words at most": ["--where", "(" * 50000],
            "BPF filter": ["no", "such", "thing"],
        }
        for reason, options in cases.items():
            self.refused(reason, "ubdump", "-r", self.capture, *options)

    def test_every_listed_field_can_be_asked_for(self) -> None:
        names = [line.split("\t")[0] for line in self.out("ubdump", "--list-fields").splitlines()]
        self.assertEqual(len(names), len(set(names)))
        self.assertEqual(self.ubdump_fields(self.capture, names)[0]["ub.btah.ini_tassn"], "9")

    def test_the_example_writes_a_native_capture(self) -> None:
        self.call(BUILD / "examples" / "write-capture", "native.pcap")
        fields = ["ub.op", "frame.p2p_dir", "ub.icrc.status"]
        rows = [list(row.values()) for row in self.ubdump_fields(self.dir / "native.pcap", fields)]
        self.assertEqual(rows, [["Write", "0", "1"]] * 3 + [["TPACK", "1", "1"]])

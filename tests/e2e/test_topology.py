"""Shapes, cabling files and discovery."""

import csv
import itertools
import shutil
import time
import unittest
from xml.etree import ElementTree

from support import NS3, ProgramTest, needs_shared

CLOS = "clos:leaves=2,spines=2,hosts=2"


def node_of(port: str) -> str:
    return port.rsplit(":", 1)[0]


class Shapes(ProgramTest):
    def test_counts_follow_from_each_shapes_definition(self) -> None:
        rack = 64 * 14 // 2 + 65 * 4 + 18 * 17 // 2
        for shape, endpoints, switches, links, diameter in [
            ("mesh:4x3x2", 24, 0, 24 * (3 + 2 + 1) // 2, 3),
            ("torus:5x4", 20, 0, 40, 4),
            ("torus:2x3", 6, 0, 9, 2),
            ("clos:leaves=4,spines=3,hosts=5,links=2", 20, 7, 20 + 24, 4),
            ("rail:servers=100,gpus=8,per-leaf=64,spines=8,links=1", 800, 24, 800 + 128, 4),
            ("rail:servers=4,gpus=2,per-leaf=4,spines=2,planes=2", 8, 8, 2 * (8 + 8), 4),
            ("zcube:n=3,levels=2", 9, 6, 27, 3),
            ("bcube:n=3,levels=3", 27, 27, 81, 6),
            ("fattree:k=4", 16, 20, 48, 6),
            ("fattree:k=8,pods=3", 48, 12 + 12 + 8, 144, 6),
            ("atlas:950", 64, 8, 224 + 512, 2),
            ("dragonfly:groups=3,switches=2,hosts=2", 12, 6, 12 + 3 + 3, 5),
            ("ubmesh:rack", 65, 18, rack, 2),
            ("ubmesh:pod", 16 * 65, 16 * 18, 16 * rack + 48 * 32, 6),
        ]:
            with self.subTest(shape):
                stats = self.json("ubctl", "-S", f"soft:{shape}", "topo", "stats")
                found = [stats[key] for key in ("endpoints", "switches", "links", "diameter_hops")]
                self.assertEqual(found, [endpoints, switches, links, diameter])
                self.assertIs(stats["simulated"], True)

    def test_routes_of_switched_shapes_have_no_credit_loop(self) -> None:
        for shape in ("bcube:n=3,levels=3", "fattree:k=4", "fattree:k=6,pods=4", "atlas:950"):
            with self.subTest(shape):
                health = self.json("ubctl", "-S", f"soft:{shape}", "health", "--window", "0.01")
                self.assertEqual((health["status"], health["findings"]), ("ok", []))

    def test_every_npu_of_an_atlas_reaches_another_board_by_all_switches(self) -> None:
        for source in ("npu0", "npu3", "npu12"):
            trace = self.json("ubctl", "-S", "soft:atlas:950", "trace", source, "npu20")
            self.assertEqual([path["hops"] for path in trace["paths"]], [2] * 8)

    def test_a_mesh_links_nodes_that_differ_in_one_coordinate(self) -> None:
        pairs = {frozenset(map(node_of, link)) for link in self.links("soft:mesh:3x4")}
        wanted = {
            frozenset((f"npu{a}", f"npu{b}"))
            for a, b in itertools.combinations(range(12), 2)
            if (a % 3 == b % 3) != (a // 3 == b // 3)
        }
        self.assertEqual(pairs, wanted)

    def test_path_lengths_and_oversubscription(self) -> None:
        stats = self.json("ubctl", "-S", "soft:clos:leaves=2,spines=2,hosts=6", "topo", "stats")
        self.assertAlmostEqual(stats["mean_path_hops"], (5 * 2 + 6 * 4) / 11)
        self.assertEqual(stats["oversubscription"], 3)
        self.assertEqual(stats["most_pairs_cut_off"], 6 * 6 + 15)

    def test_bad_and_oversized_shapes_are_refused_at_once(self) -> None:
        start = time.monotonic()
        for shape in ("mesh:1000x1000", "zcube:n=999999,levels=999999", "torus:" + "9" * 40):
            self.refused("too large", "ubctl", "-S", f"soft:{shape}", "list")
        self.assertLess(time.monotonic() - start, 20)
        for shape in ("mesh:0x4", "mesh:", "clos:leaves=2", "clos:leaves=2,leaves=3", "ubmesh:x"):
            self.refused("expected", "ubctl", "-S", f"soft:{shape}", "list")
        self.refused("no file, and no shape", "ubctl", "-S", "soft:cube:3", "list")

    def test_any_node_sees_the_same_fabric(self) -> None:
        self.assertEqual(self.links(f"soft:{CLOS}"), self.links(f"soft:{CLOS}", "--from", "spine1"))

    def test_a_node_with_more_ports_than_a_byte_counts(self) -> None:
        links = self.links("soft:clos:leaves=2,spines=1,hosts=300")
        self.assertEqual(len(links), 602)
        self.assertIn(frozenset(("leaf1:300", "spine0:1")), links)


@needs_shared
class SimulatorCases(ProgramTest):
    def test_discovered_link_for_link_and_again_from_the_capture(self) -> None:
        for case in sorted((NS3 / "topologies").iterdir()):
            with self.subTest(case.name), (case / "topology.csv").open() as file:
                rows = list(csv.reader(file))[1:]
                wanted = {frozenset((f"n{r[0]}:{r[1]}", f"n{r[2]}:{r[3]}")) for r in rows}
                daemon = self.fabric(case, "--capture", "scan.pcap")
                self.assertEqual(self.links("soft"), wanted)
                nodes = self.json("ubctl", "topo")["nodes"]
                self.stop(daemon)
                self.file("names.csv", "".join(f"{n['guid']},{n['name']}\n" for n in nodes))
                self.assertEqual(self.links("scan.pcap", "--names", "names.csv"), wanted)


class Cabling(ProgramTest):
    CLEAN = "a,0,sw,0\nb,0,sw,1\n"
    WANTED = {frozenset(("a:0", "sw:0")), frozenset(("b:0", "sw:1"))}

    def test_files_as_spreadsheets_save_them(self) -> None:
        forms = [
            self.CLEAN,
            "\ufeffRack 7 cabling\r\n\r\nNode;Port;Peer;Peer port\r\na;0;sw;0\r\n;;;\r\nb;0;SW;1\r\n",
            'sep=;\n"a";"0";"sw";"0"\nb ; 0.0 ; sw ; 1,0\n',
            "a\t0\tsw\t0\nb\t0\tsw\t1\nsw\t1\tb\t0",
            "from,to,from port,to port,note\na,sw,0,0,new\nb,sw,0,1,\n",
        ]
        for form in forms:
            with self.subTest(form):
                self.assertEqual(self.links(f"soft:{self.file('c.csv', form)}"), self.WANTED)

    def test_mistakes_are_named_with_their_line(self) -> None:
        for line, reason in [
            ("c,x,sw,2", "is not a number"),
            ("c,0,sw,1", "cabled to b:0 already"),
            ("c,0,c,0", "cabled to itself"),
            ("c,0,sw,2,3", "the width"),
            ("c,0,sw,2,4,7", "the rate"),
            ("c,0,sw,99999", "the limit is"),
        ]:
            self.file("c.csv", f"{self.CLEAN}{line}\n")
            message = self.call("ubctl", "-S", "soft:c.csv", "list", status=2).stderr
            self.assertRegex(message, f"c.csv.*3.*{reason}")

    def test_our_own_csv_gives_the_same_fabric_with_its_speeds(self) -> None:
        self.file("c.csv", '=a,0,"s,w",0,2,53.125\n灵衢,0,"s,w",1,,400G\n')
        self.call("ubctl", "-S", "soft:c.csv", "topo", "-o", "again.csv")
        self.assertIn("'=a,", (self.dir / "again.csv").read_text())
        self.assertEqual(self.links("soft:again.csv"), self.links("soft:c.csv"))
        ports = self.json("ubctl", "-S", "soft:again.csv", "ports", "s,w")["ports"]
        self.assertEqual([port["speed"] for port in ports], ["x2 53.125G", "x4 106.25G"])


@unittest.skipUnless(shutil.which("dot"), "needs Graphviz")
class Pictures(ProgramTest):
    def boxes(self, source: str) -> list[str]:
        svg = ElementTree.fromstring(self.out("ubctl", "-S", source, "topo", "--format", "svg"))
        groups = [g for g in svg.iter() if g.get("class") == "node"]
        return ["\n".join(t.text or "" for t in g if t.tag.endswith("text")) for g in groups]

    def test_a_rack_is_drawn_by_board_and_a_pod_by_rack(self) -> None:
        self.assertIn("npu8 .. npu15 (8)\n28 links within", self.boxes("soft:ubmesh:rack"))
        self.assertEqual(len(self.boxes("soft:ubmesh:pod")), 16)

    def test_names_stay_text(self) -> None:
        self.file("c.csv", '"<b>&amp;""\\N",0,b\x1b[31m,0\n')
        self.assertCountEqual(self.boxes("soft:c.csv"), ['<b>&amp;"\\N', "b\\x1b[31m"])
        self.assertNotIn("\x1b", self.out("ubctl", "-S", "soft:c.csv", "topo"))

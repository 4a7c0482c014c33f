"""Shapes written as layers."""

import re
from pathlib import Path
from typing import Any

from support import ProgramTest

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "shapes.md"


class Layers(ProgramTest):
    def stats(self, shape: str) -> dict[str, Any]:
        stats = self.json("ubctl", "-S", f"soft:{shape}", "topo", "stats")
        return {key: value for key, value in stats.items() if isinstance(value, (int, float))}

    def cables(self, shape: str) -> set[str]:
        return {" ".join(sorted(link)) for link in self.links(f"soft:{shape}")}

    def test_named_shapes_have_the_same_statistics_in_layers(self) -> None:
        documented = re.findall(r"^\| `(\w+:\S+)` \| `(layers:\S+)` \|$", MANUAL.read_text(), re.M)
        self.assertEqual(len(documented), 6)
        cube = "layers:27,9,9,9+link=0-1,blocks=9+link=0-2,blocks=3,peers=1+link=0-3,peers=1"
        for named, layers in [
            *documented,
            ("torus:2x3", "layers:2x3+ring=0"),
            ("mesh:4x3", "layers:4x3+mesh=0,dim=1+mesh=0,dim=2"),
            ("bcube:n=3,levels=3", cube),
            ("zcube:n=3,levels=3", cube + "+link=1-2,blocks=3+link=2-3,peers=3"),
        ]:
            with self.subTest(named):
                self.assertEqual(self.stats(layers), self.stats(named))

    def test_nodes_and_ports_come_in_the_documented_order(self) -> None:
        self.assertEqual(
            self.cables("layers:3,2,3+link=0-1,blocks=2,shift=1+link=1-2,peers=2"),
            {"l1sw1:0 npu0:0", "l1sw0:0 npu1:0", "l1sw0:1 npu2:0"}
            | {"l1sw0:2 l2sw0:0", "l1sw0:3 l2sw1:0", "l1sw1:1 l2sw2:0", "l1sw1:2 l2sw0:1"},
        )
        self.assertEqual(self.cables("layers:2+mesh=0,links=2"), {"npu0:0 npu1:0", "npu0:1 npu1:1"})
        self.assertEqual(self.cables("layers:3x4+ring=0"), self.cables("torus:3x4"))

    def test_a_ring_follows_a_linear_function_of_the_coordinates(self) -> None:
        links = self.links("soft:layers:5x2+mesh=0,dim=2+ring=0,dim=1,step=1,scale=2,skew=3")
        found = {frozenset(int(port[3:].split(":")[0]) for port in link) for link in links}
        wanted = {frozenset((x, x + 5)) for x in range(5)} | {
            frozenset((x + 5 * y, (2 * x + 3 * y + 1) % 5 + 5 * y))
            for x in range(5)
            for y in range(2)
        }
        self.assertEqual(found, {pair for pair in wanted if len(pair) == 2})

    def test_case_and_spaces_do_not_matter(self) -> None:
        self.assertEqual(
            self.cables("Layers: 2X2, 2 + LINK = 0 - 1, Blocks=2 + ring=1"),
            self.cables("layers:2x2,2+link=0-1,blocks=2+ring=1"),
        )

    def test_a_mistake_is_named(self) -> None:
        for text, reason in [
            ("", "expected the layers' sizes"),
            ("8,0+mesh=0", "expected the layers' sizes"),
            ("8,2,link=0-1", "rules after '+'"),
            ("8,2", "expected rules"),
            ("8,2+link=0", "a rule starts with"),
            ("8,2+link=0-1+", "a rule starts with"),
            ("8,2+link=0-2", "at 'link=0-2': there is no layer 2"),
            ("8,2+link=1-1", "use mesh or ring"),
            ("8,2+link=0-1,blocks=3", "a layer of 2 cannot be cut into 3 blocks"),
            ("8,4+link=0-1,blocks=2,peers=3", "has only 2 to be peers"),
            ("8,2+link=0-1,dim=1", "link takes blocks, shift, peers, links, and not 'dim'"),
            ("8,2+link=0-1,links=1,links=2", "links is given twice"),
            ("8,2+link=0-1,links=99999999999999999999", "links takes a number from 1"),
            ("8+ring=0,dim=2", "only 1 dimension"),
            ("8,2+mesh=0", "no rule gives l1sw0 a link"),
            ("1," * 8 + "1+mesh=0", "8 layers at most"),
            ("1x" * 8 + "2+mesh=0", "8 dimensions at most"),
            ("2" + "+mesh=0" * 33, "32 rules at most"),
            ("65000x65000+ring=0", "too large"),
            ("5000,1+link=0-1", "the limit is 4096 ports"),
        ]:
            with self.subTest(text):
                self.refused(reason, "ubctl", "-S", f"soft:layers:{text}", "topo")

"""ubctl topo search."""

import collections
import itertools
import json
import os
import signal
from pathlib import Path
from typing import Any

from support import Argument, ProgramTest

AFTER_FAILURE = "mean_path_after_switch_failure_hops"
FIGURES = ("switches", "links", "all_to_all_time_ns", "mean_path_hops", AFTER_FAILURE)


def search(endpoints: int, radix: int, ports: int, *options: Argument) -> list[Argument]:
    limits: list[Argument] = ["--endpoints", endpoints, "--radix", radix, "--ports", ports]
    return ["ubctl", "topo", "search", *limits, *options]


def objectives(shape: dict[str, Any]) -> tuple[float, ...]:
    after = shape[AFTER_FAILURE] if shape["switches"] else shape["mean_path_hops"]
    if shape["most_pairs_cut_off"]:
        after = 1000 + shape["most_pairs_cut_off"]
    return shape["cost"], shape["all_to_all_time_ns"], shape["mean_path_hops"], after


def catches_interrupts(pid: int) -> bool:
    caught = Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return bool(int(caught, 16) >> (signal.SIGINT - 1) & 1)


class Search(ProgramTest):
    def stats(self, topology: str) -> Any:
        return self.json("ubctl", "-S", f"soft:{topology}", "topo", "stats")

    def check_front(self, front: list[Any], endpoints: int, radix: int) -> None:
        self.assertTrue(front)
        for shape in front:
            self.assertEqual(shape["endpoints"], endpoints)
            self.assertEqual(shape["cost"], shape["switches"] * radix + 2 * shape["links"])
        for a, b in itertools.permutations(front, 2):
            self.assertFalse(all(x <= y for x, y in zip(objectives(a), objectives(b))), (a, b))

    def test_it_finds_a_shape_as_good_as_zcube(self) -> None:
        zcube = self.stats("zcube:n=4,levels=2")
        front = self.json(*search(16, 8, 2, "--generations", 50))["front"]
        self.check_front(front, 16, 8)
        whole = [shape for shape in front if shape["most_pairs_cut_off"] == 0]
        self.assertTrue(
            any(all(shape[key] <= zcube[key] * 1.000001 for key in FIGURES) for shape in whole)
        )

    def test_shapes_keep_the_limits_run_and_have_the_figures_of_topo_stats(self) -> None:
        for endpoints, radix, ports in (13, 6, 3), (10, 5, 1):
            front = self.json(*search(endpoints, radix, ports, "--generations", 5))["front"]
            self.check_front(front, endpoints, radix)
            for shape in front[0], front[len(front) // 2], front[-1]:
                topology = shape["topology"]
                with self.subTest(topology):
                    stats = self.stats(topology)
                    for key in (*FIGURES, "most_pairs_cut_off", "diameter_hops"):
                        self.assertEqual(shape[key], stats[key], key)
                    links = self.links(f"soft:{topology}")
                    used = collections.Counter(p.split(":")[0] for link in links for p in link)
                    for node, count in used.items():
                        self.assertLessEqual(count, ports if "npu" in node else radix, node)
                    options = "--expect", topology, "--window", "1ms"
                    health = self.json("ubctl", "-S", f"soft:{topology}", "health", *options)
                    self.assertEqual(health["status"], "ok")

    def test_the_seed_decides(self) -> None:
        first, again, other = (
            self.json(*search(12, 6, 2, "--generations", 2, "--seed", seed)) for seed in (1, 1, 2)
        )
        self.assertEqual(first, again)
        self.assertNotEqual(first["front"], other["front"])

    def test_the_number_of_cores_does_not_matter(self) -> None:
        command = search(200, 64, 1, "--generations", 1)
        one_core = "taskset", "-c", min(os.sched_getaffinity(0))
        self.assertEqual(self.json(*command), self.json(*one_core, *command))

    def test_a_table_hides_a_mean_that_leaves_pairs_out(self) -> None:
        heading, row = self.out(*search(6, 8, 1, "--generations", 2)).splitlines()[:2]
        self.assertNotIn("FAILED", heading)
        self.assertEqual(row.split()[-3:], ["2.00", "15", "layers:6,1+link=0-1"])

    def test_limits_that_nothing_meets(self) -> None:
        self.refused("no shape connects 64 endpoints", *search(64, 2, 1))
        self.refused("only a ring", *search(1024, 2, 2))
        self.refused("--endpoints", *search(100000, 64, 2))
        self.refused("--ports", *search(64, 16, 0))
        self.refused("give all of", "ubctl", "topo", "search", "--endpoints", 64)
        (pair,) = self.json(*search(2, 2, 1, "--generations", 1))["front"]
        self.assertEqual((pair["switches"], pair["links"]), (0, 1))

    def test_ctrl_c_prints_the_front_so_far(self) -> None:
        process = self.start(*search(100, 20, 2, "--generations", 2000, "--json"))
        self.wait_for(lambda: catches_interrupts(process.pid), "the search to begin")
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, result["interrupted"]), (0, True))
        self.check_front(result["front"], 100, 20)

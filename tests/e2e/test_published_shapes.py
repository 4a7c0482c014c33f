"""Shapes against ATOP's paper (SIGCOMM 2025). bench/shapes.py has the large ones."""

from support import ProgramTest

# The shape, its mean path and that with a switch failed (Table 3), switches and cables (Table 6).
PUBLISHED = [
    ("zcube:n=32,levels=2", 2.93939, 2.94129, (64, 3072)),
    ("bcube:n=32,levels=2", 3.87879, 3.88258, None),
    ("rail:servers=128,gpus=8,per-leaf=32,spines=16,planes=2", 3.93939, 3.93939, None),
    ("dragonfly:groups=33,switches=8,hosts=4", 4.67867, None, None),
]


class PublishedShapes(ProgramTest):
    def test_mean_paths_and_parts_of_a_thousand_gpus(self) -> None:
        for shape, mean, after_failure, parts in PUBLISHED:
            with self.subTest(shape):
                stats = self.json("ubctl", "-S", f"soft:{shape}", "topo", "stats", "--no-model")
                self.assertEqual(round(stats["mean_path_hops"], 5), mean)
                if after_failure:
                    found = stats["mean_path_after_switch_failure_hops"]
                    self.assertEqual(round(found, 5), after_failure)
                if parts:
                    self.assertEqual((stats["switches"], stats["cables"]), parts)
                self.assertIsNone(stats["all_to_all_time_ns"])

    def test_times_follow_from_the_links_of_a_mesh(self) -> None:
        size, link = 1 << 30, 388e9
        stats = self.json("ubctl", "-S", "soft:mesh:8", "topo", "stats", "--size", size)
        self.assertEqual((stats["modelled"], stats["size_bytes"]), (True, size))
        one_piece_ns = 8e9 * size / 8 / link
        self.assertAlmostEqual(stats["all_to_all_time_ns"] / one_piece_ns, 1, delta=0.01)
        self.assertAlmostEqual(stats["all_reduce_time_ns"] / one_piece_ns, 2, delta=0.02)

    def test_a_single_endpoint_has_no_times(self) -> None:
        stats = self.json("ubctl", "-S", "soft:clos:leaves=1,spines=1,hosts=1", "topo", "stats")
        self.assertEqual((stats["all_reduce_time_ns"], stats["all_to_all_time_ns"]), (None, None))
        self.assertEqual((stats["cables"], stats["cables_between_switches"]), (2, 1))

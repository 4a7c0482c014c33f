"""Full disks, closed pipes, inputs past the limits, and names that try to be more than text."""

import unicodedata

from support import ProgramTest, sanitizer_runtime

SOURCE = "-S soft:mesh:3x3"
PRINTING = [
    *(
        f"ubctl {SOURCE} {command}"
        for command in (
            "list",
            "ports --json",
            "topo --format dot",
            "config dump npu0",
            "snapshot -w 0",
            "metrics -w 0.01",
            "health -w 0.01",
        )
    ),
    f"ubdump {SOURCE} --link npu0:0 -q",
    f"ubdump {SOURCE} --link npu0:0 -q --stats",
    f"ubping {SOURCE} -i 0.001 npu1",
    f"ubping {SOURCE} --all",
    f"ubperf {SOURCE} -t 1000 -i 0.01 --warmup 0 npu1",
    f"ubtop {SOURCE} -i 0.01",
    "soft-ub --help",
]


def width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


class Output(ProgramTest):
    def test_a_full_disk_is_an_error(self) -> None:
        for command in PRINTING:
            self.refused(
                "standard output",
                "sh",
                "-c",
                f"{command} >/dev/full",
                status=3 if "health" in command else 2,
            )
        for command in (
            f"ubctl {SOURCE} snapshot -w 0 -o",
            f"ubctl {SOURCE} topo -o",
            f"ubdump {SOURCE} --link npu0:0 -w",
            f"ubdump {SOURCE} --link npu0:0 --report",
        ):
            self.refused("No space", *command.split(), "/dev/full")

    def test_a_closed_pipe_is_no_success(self) -> None:
        for trap in "", "trap '' PIPE;":
            for command in PRINTING:
                process = self.start("sh", "-c", f"{trap} read go; exec {command}")
                assert process.stdout and process.stdin
                process.stdout.close()
                process.stdin.close()
                self.assertIn(process.wait(60), (2, 3) if trap else (-13,), command)


class Limits(ProgramTest):
    def test_each_refuses_under_a_memory_cap(self) -> None:
        # A sanitizer reserves terabytes of addresses, so it is capped by what it touches.
        cap = "" if sanitizer_runtime() else "ulimit -v 600000;"
        self.env["ASAN_OPTIONS"] += ":hard_rss_limit_mb=1500"
        self.file("port.csv", "a,0,b,99999999\n")
        self.file("name.csv", f"a,0,{'b' * 5000},0\n")
        self.file("deep.json", '{"a":' * 100000)
        with self.file("huge.json", '{"snapshot_version":1').open("r+b") as file:
            file.truncate(5 << 30)
        for command in (
            *(
                f"ubctl -S soft:{shape} list"
                for shape in (
                    "mesh:99999x99999",
                    "mesh:4000x16",
                    "torus:2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2",
                    "clos:leaves=60000,spines=4000,hosts=1",
                    "rail:servers=4000000000,gpus=8,per-leaf=1,spines=1",
                    "zcube:n=1000,levels=1000",
                    "dragonfly:groups=9999,switches=9999,hosts=1",
                    "port.csv",
                    "name.csv",
                    "huge.json",
                    "/dev/zero",
                )
            ),
            "ubctl -S huge.json list",
            "ubctl -S deep.json list",
            f"ubctl {SOURCE} --names /dev/zero list",
            "ubdump -r /dev/zero",
            f"ubping {SOURCE} -s 4097 npu1",
            f"ubperf {SOURCE} -s 1G npu1",
            f"ubperf {SOURCE} -s 256M --flows 64 npu1",
        ):
            errors = self.call("sh", "-c", f"{cap} exec {command}", status=2).stderr
            self.assertNotIn("out of memory", errors, command)


class Names(ProgramTest):
    NAMES = ["节点一", 'say "hi"', "a\x1b[31mb", "<b>&amp;", "=SUM(1)"]

    def test_they_stay_text_and_keep_columns_aligned(self) -> None:
        guids = [node["guid"] for node in self.json("ubctl", "-S", "soft:mesh:5", "list")["nodes"]]
        quoted = (name.replace('"', '""') for name in self.NAMES)
        self.file("names.csv", "".join(f'{guid},"{name}"\n' for guid, name in zip(guids, quoted)))
        source = ("-S", "soft:mesh:5", "--names", "names.csv")
        listed = [node["name"] for node in self.json("ubctl", *source, "list")["nodes"]]
        self.assertLessEqual({"节点一", 'say "hi"', "<b>&amp;"}, set(listed))
        for program, *words in (
            ("ubctl", "list"),
            ("ubctl", "ports"),
            ("ubctl", "topo"),
            ("ubctl", "metrics", "-w", "0.01"),
            ("ubtop", "-n", "1", "-i", "0.01"),
            ("ubping", "--all"),
            ("ubping", "-c", "1", guids[2]),
            ("ubping", "--hops", guids[2]),
            ("ubperf", "-n", "1", guids[2]),
        ):
            self.assertNotIn("\x1b", self.out(program, *source, *words), words)
        rows = [line for line in self.out("ubctl", *source, "list").splitlines() if "fffe-" in line]
        self.assertEqual(len({width(row.partition("fffe-")[0]) for row in rows}), 1)
        matrix = self.out("ubping", *source, "--all").splitlines()[1:7]
        self.assertEqual(len({width(row) for row in matrix}), 1)

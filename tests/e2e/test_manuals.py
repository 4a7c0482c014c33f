"""Help, manuals, completions and the README say the same, and what they say works."""

import re
import shlex
from pathlib import Path

from support import BUILD, ROOT, ProgramTest, Terminal, sanitizer_runtime

PROGRAMS = ("soft-ub", "ubctl", "ubdump", "ubperf", "ubping", "ubtop")
FABRIC = "soft:mesh:12"


class Manuals(ProgramTest):
    def commands_of(self, program: str) -> list[list[str]]:
        listed = self.out(program, "--help").partition("Commands:")[2].partition("\n\n")[0]
        return [name.split() for name in re.findall(r"^  (\S+(?: \S+)?)  ", listed, re.M)]

    def options_of(self, *command: str) -> set[str]:
        return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", self.out(*command, "--help"), re.M))

    def offers(self, program: str, *words: str) -> set[str]:
        return set(self.out(program, "--complete", *words).split())

    def test_each_option_and_command_is_in_the_manual_and_is_completed(self) -> None:
        for program in PROGRAMS:
            page = (ROOT / "man" / f"{program}.1").read_text().replace("\\-", "-")
            options = set()
            for command in [[], *self.commands_of(program)]:
                options |= (own := self.options_of(program, *command))
                self.assertEqual(self.offers(program, *command, "--"), own, command)
                if command:
                    self.assertIn(f".SS {' '.join(command)}", page)
                    self.assertIn(command[-1], self.offers(program, *command[:-1], ""))
            described = re.findall(r"--[\w-]+", " ".join(re.findall(r"^\.TP\n(.*)", page, re.M)))
            self.assertEqual(set(described), options, program)
            for heading in "EXIT STATUS", "EXAMPLES":
                self.assertIn(f".SH {heading}", page)

    def test_nodes_ports_registers_fields_and_faults_are_completed(self) -> None:
        self.assertEqual(self.offers("ubping", "-S", FABRIC, "npu1"), {"npu1", "npu10", "npu11"})
        self.assertEqual(
            self.offers("ubctl", "ports", f"--source={FABRIC}", "npu1:1"), {"npu1:1", "npu1:10"}
        )
        self.assertIn(
            "primary_cna", self.offers("ubctl", "-S", FABRIC, "config", "get", "npu1", "pri")
        )
        fields = {line.split()[0] for line in self.out("ubdump", "--list-fields").splitlines()}
        self.assertEqual(
            self.offers("ubdump", "-e", "ub."), {name for name in fields if name.startswith("ub.")}
        )
        self.assertLessEqual(self.offers("ubdump", "-e", "frame"), fields)
        for command in "fault", "load", "run":
            explained = self.out("soft-ub", command, "--help")
            offers = self.offers("soft-ub", command, *["x"] * (command == "fault"), "")
            self.assertTrue(offers and all(word in explained for word in offers), offers)

    def test_completing_runs_nothing(self) -> None:
        self.fabric("mesh:2")
        self.offers("ubctl", "port", "disable", "--yes", "npu0:0", "")
        self.assertEqual(self.offers("soft-ub", "fault", "npu0:0", "down", "cl"), {"clear"})
        self.assertEqual(len(self.links("soft")), 1)

    def test_each_shell_completes_a_port_and_a_file(self) -> None:
        folder = ROOT / "completions"
        self.file("only.pcap", "")
        terminal = Terminal(self)
        for start, load in {
            "bash --norc": f". {folder}/ubtools.bash",
            "zsh -f": f"fpath+=({folder}); autoload compinit; compinit -u -D",
            "fish --no-config --private": f"source {folder}/ubtools.fish",
        }.items():
            name = start.split()[0]
            terminal.tmux("new-window", start)
            terminal.press(f"{load}; echo ready-in-'{name}'", "Enter")
            terminal.expect(f"^ready-in-{name}")
            terminal.press("ubctl -S soft:mesh:2 ports npu1:", "Tab", "--js", "Tab", "Enter")
            terminal.expect(r'"port":"npu1:0"')
            terminal.press("ubdump -r onl", "Tab", "Enter")
            terminal.expect("^ubdump: only.pcap")
            terminal.press("exit", "Enter")
            self.wait_for(lambda: terminal.tmux("list-windows").count("\n") == 1, "the exit")

    def test_the_readmes_examples_run(self) -> None:
        section = (ROOT / "README.md").read_text().partition("## Try it")[2].partition("\n## ")[0]
        if sanitizer_runtime():  # a pod would take them half a minute
            section = section.replace("ubmesh:pod", "ubmesh:rack")
        lines = re.findall(r"^    (\S.*)", section, re.M)
        self.assertGreater(len(lines), 8)
        for line in lines:
            words = shlex.split(line, comments=True)
            status = re.search(r"exits with (\d)", line)
            if words[0] == "soft-ub" and words[-1] == "&":
                self.fabric(*words[2:-1])
                del self.env["UBTOOLS_SOURCE"]
            elif words[-1] == "&":
                capture = self.start(*words[:-1])
                assert capture.stderr
                self.assertIn(b"listening", capture.stderr.readline())
            else:
                if "-r" in words:
                    self.assertEqual(capture.wait(60), 0)
                once = ["--count", "1"] * (words[0] == "ubtop")
                self.call(*words, *once, status=int(status[1]) if status else 0)

    def test_links_between_the_pages_lead_somewhere(self) -> None:
        for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
            for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
                self.assertTrue(Path(page.parent, target).exists(), f"{page.name}: {target}")

    def test_the_librarys_folders_depend_one_way(self) -> None:
        order = re.findall(
            r"^\| `(\w+)/`",
            (ROOT / "docs" / "architecture.md")
            .read_text()
            .partition("## The library")[2]
            .partition("\n## ")[0],
            re.M,
        )
        folders = {path.parent.name for path in (ROOT / "libubtools").glob("*/*.c")}
        self.assertEqual(set(order), folders)
        defined: set[str] = set()
        for folder in order[::-1]:
            objects = [
                BUILD / "obj" / path.relative_to(ROOT).with_suffix(".o")
                for path in (ROOT / "libubtools" / folder).glob("*.c")
            ]
            symbols = re.findall(r" ([A-Z]) (\w+)$", self.out("nm", *objects), re.M)
            self.assertEqual(
                {name for kind, name in symbols if kind == "U"} & defined, set(), folder
            )
            defined |= {name for kind, name in symbols if kind in "TDR"}

"""ubtop, in a terminal and for scripts."""

import json
import re
import signal
import time

from support import BUILD, ProgramTest, Terminal

CLOS = "clos:leaves=2,spines=2,hosts=2"


class Screen(ProgramTest):
    def watch(self, options: str = "") -> Terminal:
        terminal = Terminal(self)
        terminal.press(
            f"s=$(stty -g); TERM=screen ubtop -i 0.1 {options}; echo status $? $(stty -g | grep -cx $s)",
            "Enter",
        )
        terminal.expect("HEALTH")
        return terminal

    def quit(self, terminal: Terminal, key: str = "q") -> None:
        terminal.press(key)
        terminal.expect("status 0 1", without="Heat map")

    def test_a_fault_rises_to_the_top_and_has_a_detail_and_an_event(self) -> None:
        self.fabric(CLOS)
        self.call("soft-ub", "load", "all-to-all")
        terminal = self.watch()
        terminal.expect(r"\Aok .*simulated(.*\n){3}host\d:0 .* ok .* 279 Gb/s █")
        self.fault("leaf1:3", "loss=0.1")
        terminal.expect(r"\Awarning(.*\n){3}leaf1:3 +spine1:1 +warning")
        terminal.press("Enter")
        terminal.expect(
            r"Port +leaf1:3 +up +x4(.*\n)+Far end +spine1:1(.*\n)+warning +drops(.*\n)+Virt. lanes +VL"
        )
        terminal.press("Enter")
        terminal.expect("^Port +spine1:1")
        terminal.press("2")
        terminal.expect(r"^leaf1 +[▁-█]{3}!$")
        self.fault("leaf1:3", "clear")
        terminal.press("3")
        terminal.expect(r"no longer seen: drops(.*\n)+.*warning +drops at leaf1:3, spine1:1")
        self.quit(terminal)

    def test_search_sort_mouse_pause_and_help(self) -> None:
        self.fabric(CLOS)
        terminal = self.watch("--ascii --monochrome")
        terminal.press("/", "q", "BSpace", "SPINE1", "Enter", "s", "r")
        terminal.expect(r"PORT\^.*\nspine1:1 .*\nspine1:0 ", without="^host")
        terminal.press("-l", '\x1b[M "%')
        self.assertTrue(terminal.expect(r"^Port +spine1:0(.*\n)+ +#").isascii())
        self.assertNotRegex(terminal.tmux("capture-pane", "-pe"), r"\x1b\[3[1-7]m")
        terminal.press("?")
        terminal.expect("KEYS")
        terminal.press("1", "p", "+")
        terminal.expect(r"paused.*every 0\.2 s")
        time.sleep(0.3)
        self.fault("spine1:0", "down")
        time.sleep(0.5)
        self.assertNotIn("critical", terminal.screen())
        terminal.press("p")
        terminal.expect("critical")
        self.quit(terminal)

    def test_any_size_of_terminal(self) -> None:
        self.fabric(self.file("c.csv", "灵衢\x1b[2J,0,b,0\n"))
        terminal = self.watch()
        for width, height in ((1, 1), (7, 3), (30, 5), (400, 120), (80, 24)):
            terminal.tmux("resize-window", "-x", width, "-y", height)
            terminal.press("2", "Right", "End", "3", "4", "?", "1", "Enter")
            time.sleep(0.1)
        terminal.press("1")
        terminal.expect(r"PORT .* DROP/S\n(.*\n)?.*\\x1b\[2J:0")
        self.quit(terminal)

    def test_a_source_that_stalls_goes_away_and_returns(self) -> None:
        daemon = self.fabric(CLOS)
        terminal = self.watch()
        terminal.expect(r"\Aok")
        self.stop(daemon)
        terminal.expect(r"\Aunknown +as of .*soft-ub(.*\n)+host0:0 .*unknown", without=" ok ")
        daemon = self.fabric(CLOS)
        terminal.expect(r"\Aok")
        daemon.send_signal(signal.SIGSTOP)
        self.addCleanup(daemon.send_signal, signal.SIGCONT)
        time.sleep(0.3)
        start = time.monotonic()
        terminal.press("3")
        terminal.expect("the source is back")
        self.quit(terminal)
        self.assertLess(time.monotonic() - start, 8)

    def test_a_replay_with_its_flows(self) -> None:
        self.call(BUILD / "examples" / "write-capture", "c.pcap")
        terminal = self.watch("-S c.pcap")
        terminal.press("4", ">", ">")
        terminal.expect(r"ended at(.*\n)+FLOW +GOODPUT.*\n.* > ")
        self.quit(terminal)

    def test_a_source_that_is_not_there_is_an_error(self) -> None:
        terminal = Terminal(self)
        terminal.press("ubtop -S soft; echo status $?", "Enter")
        terminal.expect(r"no soft-ub is running(.*\n)+status 2")


class Batch(ProgramTest):
    def test_text_and_json_lines(self) -> None:
        self.fabric(CLOS)
        self.call("soft-ub", "load", "incast", "--to", "host3")
        text = self.out("ubtop", "--batch", "-n", 2, "-i", 0.05, "--top", 1, "--sort", "rx")
        self.assertEqual(
            len(re.findall(r"^host3:0 +leaf1:1 +ok .* 279 Gb/s +70.0%", text, re.M)), 2
        )
        lines = self.out("ubtop", "--json", "-n", 3, "-i", 0.05).splitlines()
        self.assertEqual([len(json.loads(line)["ports"]) for line in lines], [16] * 3)
        self.refused("no soft-ub", "ubtop", "-S", "soft@nowhere", "--batch")

    def test_a_link_is_not_ok_between_two_flaps(self) -> None:
        self.fabric(CLOS)
        top = self.start("ubtop", "--json", "-i", 0.1, "--search", "spine0:0")
        assert top.stdout
        top.stdout.readline()
        self.fault("spine0:0", "flap=0.05")
        self.assertTrue(any(b"link-flap" in line for line in top.stdout))
        self.fault("spine0:0", "clear")
        for _, line in zip(range(8), top.stdout):
            self.assertNotIn(
                "ok", (json.loads(line)["status"], json.loads(line)["ports"][0]["health"])
            )

    def test_a_reset_is_a_gap_and_no_spike(self) -> None:
        self.fabric(CLOS)
        self.call("soft-ub", "load", "all-to-all")
        time.sleep(0.5)
        top = self.start("ubtop", "--json", "-i", 0.2, "--search", "spine0:0")
        assert top.stdout
        top.stdout.readline()
        self.call("ubctl", "config", "set", "spine0", "dev_rst=1", "--force")
        for _, line in zip(range(20), top.stdout):
            refresh = json.loads(line)
            if refresh["ports"][0]["tx_bits_per_second"] is None:
                break
            self.assertLess(refresh["ports"][0]["tx_percent"], 100)
        self.assertIn(
            "counters were reset on spine0", [event["text"] for event in refresh["events"]]
        )

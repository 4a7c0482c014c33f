"""Links that get worse, and `ubctl history` on a state and on dated snapshots."""

import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

from support import ROOT, ProgramTest, Terminal

DATA = ROOT / "tests" / "data"
CLOS = "clos:leaves=2,spines=2,hosts=2"
LINK = ["leaf0:2", "spine0:0"]
DAY = 86400 * 10**9
RISING = [1e-9, 1e-9, 2e-8, 6e-8, 2e-7, 6e-7, 2e-6]


class FromAState(ProgramTest):
    def look(self, status: int) -> Any:
        return self.json("ubctl", "health", "--state", "state", "-w", 0.01, status=status)

    def test_a_rise_is_a_warning_with_a_history_until_it_is_mended(self) -> None:
        daemon = self.fabric(CLOS)
        times = []
        for ber in RISING:
            self.fault(LINK[0], f"ber={ber}")
            health = self.look(1 if ber > 3e-7 else 0)
            times.append(health["time_ns"])
        (finding,) = health["findings"]
        self.assertEqual((finding["check"], finding["ports"]), ("link-worsening", LINK))
        self.assertLess(finding["first_seen_ns"], times[3])
        self.assertIn("to 2e-06 since about", finding["evidence"])
        self.fault(LINK[0], "clear")
        self.look(0)

        self.fault("host0:0", "width=2")
        events = self.json("ubtop", "--state", "state", "-n", 1, "-i", 0.01)["events"]
        texts = [event["text"] for event in events if "outlier" not in event["text"]]
        self.assertEqual(
            [text.split(" at ")[0] for text in texts],
            ["link-worsening", "no longer seen: link-worsening", "link-width"],
        )
        terminal = Terminal(self)
        terminal.press("ubtop --state state", "Enter")
        terminal.expect("1 Ports")
        terminal.press("3")
        terminal.expect(r"link-width at host0:0(.*\n)+.*warning +link-worsening at leaf0:2")
        terminal.press("q")
        terminal.expect(r"^\$", without="1 Ports")

        self.stop(daemon)
        before = (self.dir / "state").read_bytes()
        history = self.json("ubctl", "history", "--state", "state", "LEAF0:2", "--since", "1h")
        self.assertTrue(history["simulated"])
        event = history["events"][0]
        self.assertEqual((event["check"], event["ports"]), ("link-worsening", LINK))
        self.assertEqual((event["last_seen_ns"], event["ended"]), (times[-1], True))
        (trend,) = history["trends"]
        self.assertEqual((trend["port"], trend["limits"]["ber_before_fec"]), (LINK[0], 5e-5))
        self.assertAlmostEqual(trend["samples"][6]["ber_before_fec"], 2e-6, delta=2e-8)
        self.assertEqual(len(self.json("ubctl", "history", "state", "leaf0")["trends"]), 4)
        listed = self.json("ubctl", "history", "state", "spine[0-1]:0,host1")
        self.assertEqual(listed["events"], history["events"])
        ports = [trend["port"] for trend in listed["trends"]]
        self.assertEqual(ports, ["spine0:0", "spine1:0", "host1:0"])
        events = self.json("ubctl", "-S", "state", "history", "--since", 0)["events"]
        self.assertEqual(
            [(each["check"], each["ended"]) for each in events], [("link-width", False)]
        )
        self.refused("no node or port 'leaf0:9'", "ubctl", "history", "--state", "state", "leaf0:9")
        self.assertEqual((self.dir / "state").read_bytes(), before)

    def test_fading_light_is_a_warning_for_looks_that_read_it(self) -> None:
        self.fabric(CLOS)
        for dbm in (1, 0, -1, -2, -3):
            self.fault(LINK[0], f"rx-power={dbm}")
            health = self.look(1 if dbm == -3 else 0)
        evidence = health["findings"][0]["evidence"]
        self.assertIn("light received at leaf0:2 has fallen from 1.00 dBm to -3.00 dBm", evidence)
        self.assertEqual(
            self.json("ubtop", "--state", "state", "-n", 1, "-i", 0.01)["findings"], []
        )
        (event,) = self.json("ubctl", "history", "state")["events"]
        self.assertFalse(event["ended"])

    def test_an_outage_is_one_event_though_its_far_end_is_lost_from_sight(self) -> None:
        self.fabric(CLOS)
        self.look(0)
        self.fault("host3:0", "down")
        for _ in range(3):
            self.look(2)
        (event,) = self.json("ubctl", "history", "--state", "state")["events"]
        self.assertEqual((event["ports"], event["ended"]), (["host3:0", "leaf1:1"], False))
        text = self.out("ubctl", "history", "--state", "state", "leaf1:1")
        self.assertRegex(text, r"still open at (.*\n)+Link: last down")

    def test_what_is_no_history_is_refused_and_not_created(self) -> None:
        self.refused("--state FILE", "ubctl", "history")
        self.refused("--state FILE", "ubctl", "-S", "soft:mesh:2", "history")
        self.refused("absent", "ubctl", "history", "--state", "absent")
        self.refused("absent.json", "ubctl", "history", "absent.json")
        self.refused("holds no snapshot", "ubctl", "history", ".")
        self.refused("expected a time", "ubctl", "history", ".", "--since", "2026-02-30")
        self.refused("one port, node or host list", "ubctl", "history", ".", "a:1", "b:1")
        self.assertEqual(os.listdir(self.dir), [])


class FromSnapshots(ProgramTest):
    def dated(self, name: str, time_ns: int, ber: float = 1e-9, nodes: str = "") -> None:
        """Of two nodes, or one of them, with so many bit errors in a window of a second."""
        snapshot = json.loads(self.template)
        snapshot["time_ns"] = time_ns
        for node in snapshot["nodes"]:
            first, second = node["readings"]
            first.update(time_ns=[time_ns - 10**9], fec_corrected_bits=[0])
            second.update(time_ns=[time_ns], fec_corrected_bits=[round(425e9 * ber)])
            if nodes and node["name"] != nodes:
                node.update(state="not observed", readings=[])
        self.file(name, json.dumps(snapshot))

    def setUp(self) -> None:
        super().setUp()
        self.template = self.out("ubctl", "-S", "soft:mesh:2", "snapshot", "-w", 0.001)
        self.nodes = [node["name"] for node in json.loads(self.template)["nodes"]]
        self.port = f"{self.nodes[0]}:0"
        self.start_ns = 1772323200 * 10**9  # 2026-03-01

    def rising(self) -> list[str]:
        """Their names are in the wrong order."""
        names = [f"days/{9 - day}.json" for day in range(len(RISING))]
        for day, (name, ber) in enumerate(zip(names, RISING)):
            self.dated(name, self.start_ns + day * DAY, ber)
        return names

    def test_each_way_to_name_them_gives_the_same(self) -> None:
        names = self.rising()
        wanted = self.json("ubctl", "history", "days", self.port)
        (event,) = wanted["events"]
        self.assertEqual((event["check"], event["ended"]), ("link-worsening", False))
        self.assertAlmostEqual(event["first_seen_ns"], self.start_ns + DAY, delta=DAY * 1.1)
        self.assertIn("reaches the limit of 5e-05 in about 3 days", event["evidence"])
        times = [sample["time_ns"] for sample in wanted["trends"][0]["samples"]]
        self.assertEqual(times, [self.start_ns + day * DAY for day in range(len(RISING))])
        for words in (
            ["-S", "days", "history", self.port],
            ["history", self.port, "--state", "days/"],
            ["history", "--state", *names, self.port],
            ["history", self.port, *names, "days"],
            ["history", self.port, *[word for name in names for word in ("-S", name)]],
        ):
            self.assertEqual(self.json("ubctl", *words), wanted, words)
        self.env["UBTOOLS_SOURCE"] = "days"
        self.file("days/README", "one a day")
        self.assertIn("README", self.call("ubctl", "history").stderr)
        self.assertEqual(self.json("ubctl", "history", self.port)["events"], wanted["events"])

    def test_hosts_of_one_round_are_one_look(self) -> None:
        for number in range(3):
            for late, node in enumerate(self.nodes[:: 1 if number % 2 else -1]):
                time_ns = self.start_ns + (60 * number + late) * 10**9
                self.dated(
                    f"rounds/{number}/{node}.json", time_ns, 1e-4 if number == 1 else 0, node
                )
        history = self.json("ubctl", "history", "rounds", self.port)
        samples = history["trends"][0]["samples"]
        self.assertEqual([each["ber_before_fec"] for each in samples], [0, 1e-4, 0])
        events = [(each["check"], each["ended"]) for each in history["events"]]
        self.assertEqual(events, [("ber-pre-fec", True)])

    def test_since_is_taken_as_people_type_it(self) -> None:
        self.dated("a.json", self.start_ns)
        self.env["TZ"] = "CST-8"

        def since(text: str) -> Any:
            return self.json("ubctl", "history", "a.json", "--since", text)["since_ns"] / 1e9

        for text in (
            "2026-03-01 08:00",
            "2026/3/1 8:00:00 CST",
            "2026-03-01T00:00Z",
            "@1772323200",
        ):
            self.assertEqual(since(text) * 1e9, self.start_ns, text)
        self.assertEqual(since("20260301"), 1772323200 - 8 * 3600)
        for text, hours in (("12h", 12), ("120m", 2), ("2 Weeks ago", 336), ("7d", 168)):
            self.assertAlmostEqual(since(text), time.time() - 3600 * hours, delta=600)
        self.assertAlmostEqual(since("yesterday"), time.time() - 36 * 3600, delta=13 * 3600)
        text = self.out("ubctl", "history", "a.json", "--since", "2026-03-02")
        self.assertIn("Nothing is known of that time", text)

    def test_the_chart_has_a_log_scale_the_limit_and_times(self) -> None:
        self.rising()
        text = self.out("ubctl", "history", "days", self.port, "--ascii")
        self.assertTrue(text.isascii() and "\033" not in text)
        self.assertRegex(text, r"last 2e-06, highest 2e-06, limit 5e-05\n +1e-04 \|-+ limit\n")
        self.assertRegex(text, r"1e-05 \| {50,}[_.:]+\n +1e-06 \| +[_.:]+[=#]+\n")
        self.assertRegex(text, r"03-07 00:00\n")
        self.assertIn("█", self.out("ubctl", "history", "days", self.port))
        self.env["LC_ALL"] = "C"
        self.assertEqual(self.out("ubctl", "history", "days", self.port), text)

    def test_files_of_the_first_release_are_read_and_left_alone(self) -> None:
        for sample in (DATA / "snapshot-1.json", DATA / "state-0.1.0.json"):
            path = Path(shutil.copy(sample, self.dir))
            history = self.json("ubctl", "history", "--state", path)
            self.assertEqual(history["time_ns"], json.loads(path.read_text())["time_ns"])
            self.assertEqual(path.read_bytes(), sample.read_bytes())
        self.assertEqual(len(os.listdir(self.dir)), 2)

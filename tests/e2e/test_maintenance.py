"""What a port command would cut off, and how health tells of a port that is disabled."""

from __future__ import annotations

import json
import random
from typing import Any

from mounting import Mounting
from support import Argument, ProgramTest

CLOS = "clos:leaves=2,spines=2,hosts=2"


class Impact(ProgramTest):
    def forecast(self, *targets: Argument, source: str = f"soft:{CLOS}") -> Any:
        return self.json("ubctl", "-S", source, "port", "disable", "-n", *targets)

    def losses(self, forecast: Any) -> list[tuple[str, float, list[str]]]:
        return [
            (loss["node"], round(loss["lost_percent"]), loss["endpoints"])
            for loss in forecast["bandwidth"]
        ]

    def test_who_is_cut_off_and_who_loses_bandwidth(self) -> None:
        uplink = self.forecast("spine0:0")
        self.assertEqual((uplink["cut_off"], uplink["needs_force"]), ([], False))
        self.assertEqual(self.losses(uplink), [("leaf0", 50, ["host0", "host1"])])
        for targets, cut_off, unmanaged in [
            (["host3:0"], ["host3"], ["host3"]),
            (["leaf1:1"], ["host3"], []),
            (["host0:0"], ["host0"], []),
            (["leaf1:[2-3]"], ["host2", "host3", "leaf1"], ["leaf1"]),
            (["leaf0"], ["host0", "host1"], []),
            (["spine0"], [], []),
            (["spine0", "leaf1:3"], ["host2", "host3", "leaf1"], ["leaf1"]),
        ]:
            with self.subTest(targets):
                found = self.forecast(*targets)
                self.assertEqual((found["cut_off"], found["unmanaged"]), (cut_off, unmanaged))
                self.assertEqual(found["certainty"], "seen")

    def test_links_that_are_down_or_narrow_count_in_a_snapshot_too(self) -> None:
        self.fabric(CLOS)
        self.fault("leaf0:3", "width=1")
        self.fault("leaf1:3", "down")
        self.call("ubctl", "snapshot", "-o", "now.json")
        for source in ("soft", "now.json"):
            narrow = self.forecast("leaf0:3", source=source)
            self.assertEqual(self.losses(narrow), [("leaf0", 20, ["host0", "host1"])])
            self.assertEqual(narrow["cut_off"], ["spine1"])
            last = self.forecast("spine0:1", source=source)
            self.assertEqual(last["cut_off"], ["host2", "host3", "leaf1"])
            self.assertEqual(self.forecast("leaf1:3", source=source)["links_lost"], 0)
        self.refused("cannot be changed", "ubctl", "-S", "now.json", "port", "reset", "leaf0:3")

    def test_no_path_leads_through_a_host_that_cannot_forward(self) -> None:
        """Two planes, and an endpoint on each alone once the port is off."""
        planes = "rail:servers=3,gpus=1,per-leaf=3,spines=1,planes=2"
        self.fabric(planes)
        self.fault("gpu1:1", "down")
        self.assertEqual(self.forecast("gpu0:0", source="soft")["cut_off"], [])
        snapshot = self.out("ubctl", "snapshot")
        for node in self.json("ubctl", "list")["nodes"]:
            if node["name"].startswith("gpu"):
                vendor, device, version, _, *rest = node["guid"].split("-")
                plain = "-".join([vendor, device, version, "1", *rest])
                snapshot = snapshot.replace(node["guid"], plain)
        self.file("plain.json", snapshot)
        self.assertEqual(self.forecast("gpu0:0", source="plain.json")["cut_off"], ["gpu1"])
        self.assertEqual(self.forecast("gpu0:1", source="plain.json")["cut_off"], [])

    def test_random_fabrics_against_a_plain_search(self) -> None:
        rng = random.Random(7)
        names = [f"npu{i}" for i in range(90)]
        pairs = [(rng.choice(names[:i]), names[i]) for i in range(1, len(names))]
        pairs += [(a, b) for a, b in (rng.sample(names, 2) for _ in range(25))]
        links = [(f"{a}:{i}", f"{b}:{i}") for i, (a, b) in enumerate(pairs)]
        rows = "".join(f"{a},{b}\n".replace(":", ",") for a, b in links)
        self.file("plan.csv", "node,port,node,port\n" + rows)
        self.call("ubctl", "-S", "soft:plan.csv", "--from", "npu0", "snapshot", "-w0", "-o", "s")
        cuts = [rng.sample(range(len(links)), rng.randint(1, 6)) for _ in range(30)]
        script = "".join(
            f"port reset -n --json {' '.join(rng.choice(links[i]) for i in cut)}\n" for cut in cuts
        )
        answers = self.call("ubctl", "-S", "s", "shell", stdin=script.encode()).stdout
        documents = ['{"schema"' + each for each in answers.split('{"schema"')[1:]]
        self.assertEqual(len(documents), len(cuts))
        for cut, document in zip(cuts, documents):
            part = {name: {name} for name in names}
            for a, b in (pair for i, pair in enumerate(pairs) if i not in cut):
                joined = part[a] | part[b]
                part.update(dict.fromkeys(joined, joined))
            greatest = max(part.values(), key=len)
            self.assertEqual(set(json.loads(document)["cut_off"]), set(names) - greatest)

    def test_every_way_to_a_cut_needs_force(self) -> None:
        self.fabric(CLOS)
        links = self.links("soft")
        for command in [
            "port disable host3:0",
            "port reset leaf1:1",
            "port retrain leaf1:2 leaf1:3",
            "config set host3:0 link_disable=1",
            "config set host3:0 0x644=0x200010",
            "config set leaf1 0xc0644=0x200010",
            "config set leaf1:1 port_reset=1",
            "config set leaf1 dev_rst=1",
        ]:
            with self.subTest(command):
                done = self.call("ubctl", *command.split(), "--yes", status=2)
                self.assertRegex(done.stdout, "^Cut off .*host3")
                self.assertIn("give --force", done.stderr)
        self.call("ubctl", "shell", stdin=b"port disable host3:0 -y\n", status=2)
        self.refused("only for --dry-run", "ubctl", "port", "disable", "spine0", "--force")
        self.assertEqual(self.links("soft"), links)
        done = self.json("ubctl", "port", "disable", "leaf1:1", "--force")
        self.assertEqual((done["cut_off"], done["link"]["state"]), (["host3"], "down"))
        self.call("ubctl", "port", "enable", "leaf1:1")
        self.assertEqual(self.links("soft"), links)


class Disabled(ProgramTest):
    def findings(self, *options: Argument) -> Any:
        return self.json("ubctl", "health", "-w", "0.01", *options, status=None)["findings"]

    def test_either_end_of_a_link_and_the_hosts_behind_it(self) -> None:
        self.fabric(CLOS)
        self.findings("--state", "state")
        self.call("ubctl", "port", "disable", "spine0:0", "leaf1:1", "--force")
        for options in ([], ["--expect", CLOS], ["--state", "state"], ["--state", "state"]):
            with self.subTest(options):
                found = {f["advice"].split("'")[1]: f for f in self.findings(*options)}
                uplink = found.pop("ubtools port enable spine0:0")
                host = found.pop("ubtools port enable leaf1:1")
                self.assertEqual(found, {})
                self.assertEqual(uplink["ports"], ["leaf0:2", "spine0:0"])
                self.assertIn("is disabled at spine0:0", uplink["evidence"])
                self.assertIn("host3 cannot be reached.", host["consequences"])
                self.assertTrue(uplink["disabled"] and host["disabled"])

    def test_a_switch_behind_disabled_ports_is_not_dead(self) -> None:
        self.fabric(CLOS)
        self.call("ubctl", "port", "disable", "spine[0-1]:1", "--force")
        for options in ([], ["--expect", CLOS]):
            findings = self.findings(*options)
            self.assertEqual([f["disabled"] for f in findings], [True, True])
            self.assertIn("host3", str(findings))
            self.assertNotRegex(str(findings), "reseat|power")

    def test_a_far_end_that_cannot_be_read_may_be_disabled(self) -> None:
        self.fabric(CLOS)
        self.call("ubctl", "port", "disable", "host3:0", "--force")
        for options in ([], ["--expect", CLOS]):
            [finding] = self.findings(*options)
            self.assertIn("is not disabled. Otherwise reseat", finding["advice"])


class OnHosts(Mounting):
    def host(self, name: str) -> list[Argument]:
        return ["ubctl", "-S", f"hw:{self.mount(name, '--cluster', name)}", "--names", "names.csv"]

    def start_fabric(self, topology: str) -> None:
        self.fabric(topology)
        nodes = self.json("ubctl", "list")["nodes"]
        self.file("names.csv", "guid,name\n" + "".join(f"{n['guid']},{n['name']}\n" for n in nodes))

    def test_what_a_host_cannot_see_is_unknown_until_a_plan_tells(self) -> None:
        self.start_fabric("mesh:3")
        disable = [*self.host("npu0"), "port", "disable", "npu0:0"]
        alone = self.json(*disable, "-n")
        self.assertEqual((alone["cut_off"], alone["certainty"]), ([], "unknown"))
        self.assertEqual(alone["bandwidth"][0]["lost_percent"], 50)
        self.refused("it is unknown", *disable, "--yes")
        self.assertEqual(self.json(*disable, "npu0:1", "-n")["cut_off"], ["npu0"])
        planned = self.json(*disable, "--expect", "mesh:3", "--yes")
        self.assertEqual((planned["certainty"], planned["link"]["state"]), ("planned", "down"))

    def test_a_host_that_is_away(self) -> None:
        self.start_fabric("clos:leaves=1,spines=1,hosts=2")
        (self.dir / "hosts").mkdir()
        hosts = {name: self.host(name) for name in ("host0", "host1")}
        for name, host in hosts.items():
            self.call(*host, "snapshot", "-w", "0.02", "-o", f"hosts/{name}.json")
        folder = ["ubctl", "-S", "hosts"]
        self.assertEqual(self.json(*folder, "port", "reset", "-n", "host1:0")["cut_off"], ["host1"])
        away = (self.dir / "hosts/host1.json").read_bytes()
        for state, expect in ("a", []), ("b", ["--expect", "clos:leaves=1,spines=1,hosts=2"]):
            health = [*folder, "health", "--state", state, *expect]
            self.call(*health)
            (self.dir / "hosts/host1.json").unlink()
            self.call(*hosts["host0"], "snapshot", "-w", "0.02", "-o", "hosts/host0.json")
            self.call(*health, status=3)
            self.call(*folder, "ack", "--state", state, "host1", "--for", "1h", "--why", "repair")
            (finding,) = self.json(*health)["findings"]
            self.assertEqual(finding["nodes"], ["host1"])
            self.assertEqual(finding["acknowledged"]["why"], "repair")
            self.file("hosts/host1.json", away)
            self.assertEqual(self.json(*health)["findings"], [])
            (self.dir / "hosts/host1.json").unlink()
            self.call(*health, status=3)
            self.file("hosts/host1.json", away)
        old = json.loads(away)
        self.file(
            "hosts/host1.json", json.dumps({**old, "time_ns": old["time_ns"] - 3600 * 10**9})
        )
        health = [*folder, "health", "--state", "c"]
        self.assertIn("is stale", self.out(*health, status=3))
        ack = [*folder, "ack", "--state", "c", "--for", "1h", "--why", "repair"]
        self.refused("nothing is wrong", *ack, "host0")
        self.call(*ack, "host1")
        self.call(*health)

"""Suspects as ubping names them: from MindCluster's ping results, and from soft-ub's packets."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from support import ProgramTest

HEADINGS = (
    "pingTaskId,srcType,srcAddr,dstType,dstAddr,minDelay,maxDelay,avgDelay,"
    "minLossRate,maxLossRate,avgLossRate,timestamp\n"
)
IP, SDID, EID = 0, 1, 2


def row(kind: int, source: object, target: object, loss: float = 0, delay: int = 12) -> str:
    """As noded writes it: three decimals, and -1 for the delays if no ping came back."""
    delays = [-1] * 3 if loss == 1 or delay < 0 else [delay, delay + 9, delay + 2]
    cells = [0, kind, source, kind, target, *delays, *[f"{loss:.3f}"] * 3, 1760000000000]
    return ",".join(map(str, cells)) + "\n"


def mesh(hosts: Sequence[str], loss: Callable[[str, str], float], kind: int = IP) -> str:
    return HEADINGS + "".join(
        row(kind, a, b, loss(a, b)) for a, b in itertools.permutations(hosts, 2)
    )


def sdid(server: int, device: int) -> int:
    return server << 22 | device % 2 << 16 | device


ADDRESSES = [f"192.0.2.{i}" for i in range(1, 7)]
THIRD_LOSES = mesh(ADDRESSES, lambda a, b: 0.1 * ("192.0.2.3" in (a, b)))


class PingResults(ProgramTest):
    def suspects(self, path: Path, *options: object, status: int = 1) -> list[list[str]]:
        document = self.json("ubping", "-S", path, "--all", *options, status=status)
        return [suspect["nodes"] + suspect["ports"] for suspect in document["suspects"]]

    def test_one_file_names_an_npu_with_its_evidence(self) -> None:
        path = self.file("ping_result_0.csv", THIRD_LOSES)
        document = self.json("ubping", "-S", path, "--all", status=1)
        (suspect,) = document["suspects"]
        self.assertEqual((suspect["nodes"], suspect["symptoms"]), (["192.0.2.3"], ["loss"]))
        self.assertEqual((suspect["bad_pairs"], suspect["tested_pairs"]), (5, 5))
        self.assertEqual((suspect["loss_percent"], suspect["usual"]["loss_percent"]), (10, 0))
        self.assertEqual(len(document["pairs"]), 15)
        self.assertEqual(sum(pair["bad"] for pair in document["pairs"]), 5)
        self.assertIn("5 bad pairs", self.out("ubping", "-S", path, "--all", status=1))
        self.assertEqual(self.out("ubping", "-S", path, "--all", "--csv", status=1).count("\n"), 16)

    def test_a_healthy_file_and_a_slow_npu(self) -> None:
        path = self.file("ping_result_0.csv", mesh(ADDRESSES, lambda a, b: 0))
        self.assertEqual(self.suspects(path, status=0), [])
        rows = [
            row(EID, a, b, delay=400 if "e2" in (a, b) else 12)
            for a, b in itertools.permutations(["e0", "e1", "e2", "e3"], 2)
        ]
        self.assertEqual(self.suspects(self.file(path.name, HEADINGS + "".join(rows))), [["e2"]])

    def test_a_folder_of_super_pods_names_a_server(self) -> None:
        npus = list(itertools.product(range(4), range(2)))
        for pod, server in itertools.product(range(2), range(4)):
            rows = [
                row(SDID, sdid(*a), sdid(*b), loss=pod == 1 and 2 in (a[0], b[0]))
                for a, b in itertools.permutations(npus, 2)
                if a[0] == server
            ]
            name = f"net/cluster/super-pod-{pod}/ping_result_{server}.csv"
            self.file(name, HEADINGS + "".join(rows))
            self.file(name + "-bak", HEADINGS + row(SDID, 0, 1, loss=1))
        # ICMP's milliseconds are not held against the devices' own pings.
        self.file("net/cluster/super-pod-roce/ping_result_0_1.csv", mesh(ADDRESSES, lambda a, b: 0))
        self.assertEqual(self.suspects(self.dir / "net"), [["super-pod-1/server2"]])
        self.assertEqual(self.suspects(self.dir / "net/cluster/super-pod-1"), [["server2"]])
        self.assertEqual(self.suspects(self.dir / "net/cluster/super-pod-0", status=0), [])

    def test_a_plan_names_links_whatever_its_spelling(self) -> None:
        hosts = [f"node{i}.example.org" for i in range(12)]
        leaf = {host: i // 4 for i, host in enumerate(hosts)}
        results = mesh(hosts, lambda a, b: 0.2 * ((leaf[a] == 1) != (leaf[b] == 1)))
        path = self.file("ping_result_0.csv", results)
        uplinks = [f"leaf{i},{8 + j},spine{j},{i}\n" for i in range(3) for j in range(2)]
        for form in ("node{}", "NODE{}", "Node{}-npu3"):
            cables = [f"{form.format(i)},0,leaf{i // 4},{i % 4}\n" for i in range(12)]
            plan = self.file("plan.csv", "".join(cables + uplinks))
            document = self.json("ubping", "-S", path, "--all", "--expect", plan, status=1)
            (suspect,) = document["suspects"]
            self.assertEqual(set(suspect["ports"]), {"leaf1:8", "spine0:1", "leaf1:9", "spine1:1"})
            self.assertEqual((suspect["nodes"], document["not_in_plan"]), ([], []))
            self.assertIn("cannot tell the 2 apart", suspect["evidence"])

    def test_files_as_they_are_saved(self) -> None:
        body = THIRD_LOSES.partition("\n")[2]
        for text in (
            body,
            "\ufeffPing results\r\n\r\n" + THIRD_LOSES.upper().replace("\n", "\r\n"),
            THIRD_LOSES.replace(",", ";").replace(";0.", ";0,"),
            THIRD_LOSES + THIRD_LOSES,
        ):
            self.assertEqual(self.suspects(self.file("ping_result_0.csv", text)), [["192.0.2.3"]])

    def test_names_stay_text(self) -> None:
        hosts = ["a", "b", "c\x1b[2J"]
        path = self.file("ping_result_0.csv", mesh(hosts, lambda a, b: hosts[2] in (a, b)))
        self.assertNotIn("\x1b", self.out("ubping", "-S", path, "--all", status=1))

    def test_what_is_unknown_is_not_healthy(self) -> None:
        for reason, text in {
            "no result of any ping": HEADINGS + row(IP, "a", "b", delay=-1),
            "expected the headings": "a,b,c,d,e,f,g\n",
            "not from 0 to 1": HEADINGS + row(IP, "a", "b", loss=5),
            "copied while it was written": THIRD_LOSES[:-22],
        }.items():
            self.refused(reason, "ubping", "-S", self.file("ping_result_0.csv", text), "--all")
        self.refused(
            "ping_result_*.csv", "ubping", "-S", self.file("x/other.csv", "").parent, "--all"
        )


class Packets(ProgramTest):
    def test_a_lossy_uplink_is_named_with_its_like(self) -> None:
        self.fabric("clos:leaves=4,spines=2,hosts=4")
        self.fault("spine1:2", "loss=5%")
        (suspect,) = self.json("ubping", "-S", "soft", "--all", status=1)["suspects"]
        self.assertEqual(set(suspect["ports"]), {"leaf2:4", "spine0:2", "leaf2:5", "spine1:2"})
        self.assertEqual(suspect["alternatives"], 2)

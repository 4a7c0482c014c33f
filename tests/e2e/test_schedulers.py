"""What is installed for Slurm, NHC, node-problem-detector and Grafana, and hosts' snapshots."""

import json
import re
import shutil
import socket
import time
import unittest
import urllib.parse
import urllib.request

from mounting import Mounting
from support import BUILD, ROOT, ProgramTest

CLOS = "clos:leaves=2,spines=2,hosts=2"
# As NHC's own die() does, this evaluates the message.
NHC = """set -f; die() { shift; eval echo "'$*'"; }; . ./ubtools.nhc; check_ub_health "$@" """


class Scripts(Mounting):
    def setUp(self):
        """Fills the scripts in as `make install` does, which test_install.py checks."""
        super().setUp()
        self.file("bin/logger", '#!/bin/sh\necho "$@" >syslog\n').chmod(0o755)
        (self.dir / "bin/ubtools").symlink_to(BUILD / "bin/ubctl")
        self.env["PATH"] = f"{self.dir}/bin:{self.env['PATH']}"
        for source in (ROOT / "packaging/jobs").iterdir():
            text = source.read_text().replace("@BINDIR@", f"{self.dir}/bin")
            text = text.replace("@DATADIR@/ubtools", str(self.dir))
            self.file(source.name, text.replace("/etc/default", str(self.dir))).chmod(0o755)

    def settle(self, settings):
        self.file("ubtools-node-check", settings)

    def assert_verdict(self, status, words):
        """Of all three. The prolog gets no arguments, and the plugin is found by its config."""
        rule = json.loads((self.dir / "node-problem-detector.json").read_text())["rules"][0]
        line = self.out(rule["path"], status=status)
        self.assertRegex(line, f"^{words}.*\n$")
        self.env["SLURM_JOB_ID"] = "42"
        self.assertEqual(self.out("./slurm-prolog", status=min(status, 1)), "")
        said = self.out("bash", "-c", NHC, status=min(status, 1))
        if status:
            self.assertIn(f"job 42: {line}", (self.dir / "syslog").read_text())
            self.assertEqual(said, "check_ub_health:  " + line.replace("'", ""))

    def test_a_linux_host(self):
        self.fabric(CLOS)
        host = self.mount("host", "--cluster", "host1")
        # As on a real host, nodes have no names, and are this machine's by its kernel's name.
        self.file("root/proc/sys/kernel/hostname", socket.gethostname() + "\n")
        for folder in "sys", "dev":
            (self.dir / "root" / folder).symlink_to(host / folder)
        self.settle(f"OPTIONS='-S hw:{self.dir}/root -w 0.02'")
        self.fault("host2:0", "down")
        self.assert_verdict(0, "UB links are fit")
        self.fault("host1:0", "width=1")
        self.assert_verdict(1, "UB fault: link-width at .*:0")

    def test_an_ascend_server_answers_for_its_npus(self):
        self.fabric("mesh:2")
        server = self.mount("server", "--ascend")
        self.env["UBTOOLS_HCCN_TOOL"] = f"{server}/usr/local/Ascend/driver/tools/hccn_tool"
        self.fault("npu1:0", "down")
        self.settle(f"NODE=server0.example.org\nOPTIONS='-S hw:{server} -w 0.02'")
        self.assertIn("link-down at server0-npu0", self.out("./node-check", status=1))
        drain = self.out("ubctl", "-S", f"hw:{server}", "health", "-w", 0.02, "--drain", status=2)
        self.assertEqual(drain, "server0\n")

    def test_never_fit_when_it_cannot_tell(self):
        self.settle(f"OPTIONS='-S hw:{self.dir}/bin'")
        self.assert_verdict(2, "UB health unknown: .+")
        self.settle("NODE=\"it's\"\nOPTIONS='-S soft:mesh:2 -w 0.02'")
        self.assert_verdict(2, "UB health unknown: not checked: it's, which is not found")
        self.settle("NODE=npu0\nDEADLINE=0.05\nOPTIONS='-S soft:mesh:2 -w 100'")
        self.assert_verdict(2, "UB health unknown: no answer within 0.05 s")
        (self.dir / "bin/ubtools").unlink()
        self.settle("")
        self.assert_verdict(2, "UB health unknown: .* status 127")


class Snapshots(Mounting):
    def test_gaps_of_other_hosts_leave_a_jobs_status(self):
        self.fabric(CLOS)
        (self.dir / "all").mkdir()
        for name in "host0", "host1", "host2":
            host = self.mount(name, "--cluster", name)
            source = ["-S", f"hw:{host}", "--names", host / "names.csv"]
            self.call("ubctl", *source, "snapshot", "-w", 0.02, "-o", f"all/{name}.json")
        self.file("all/host3.json", "ssh: connect to host host3: No route to host\n")
        old = json.loads((self.dir / "all/host1.json").read_text())
        old["time_ns"] -= 3 * 3600 * 10**9
        self.file("all/host1.json", json.dumps(old))
        health = ["ubctl", "-S", "all", "--names", "host0/names.csv", "health", "--expect", CLOS]
        self.assertEqual(self.json(*health, status=3)["drain"], [])
        self.call(*health, "--nodes", "host[0,2]")
        self.assertIn("stale", self.out(*health, "--nodes", "host[0-1]", status=3))
        self.assertIn("host3", self.out(*health, "--nodes", "host[0,3]", status=3))


@unittest.skipUnless(shutil.which("prometheus") and shutil.which("promtool"), "needs Prometheus")
class Dashboard(ProgramTest):
    def store_metrics(self):
        """Two real looks, a minute apart, with the label that a scrape adds."""
        samples = []
        for seconds in self.now - 60, self.now:
            for line in self.out("ubctl", "metrics", "-w", 0.05).splitlines():
                found = re.fullmatch(r"(ub_\w+)(?:\{(.*)\})? (\S+)", line)
                if found:
                    labels = ",".join(filter(None, ['instance="a:9100"', found[2]]))
                    samples.append(f"{found[1]}{{{labels}}} {found[3]} {seconds}\n")
        self.file("samples", "".join(samples) + "# EOF\n")
        self.call("promtool", "tsdb", "create-blocks-from", "openmetrics", "samples", "data")

    def ask(self, path, **fields):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(fields)}"
        with opener.open(url, timeout=30) as answer:
            return json.load(answer)["data"]

    def is_ready(self):
        try:
            return self.ask("query", query="1")
        except OSError:
            return False

    def start_prometheus(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.start(
            "prometheus",
            f"--config.file={self.file('prometheus.yml', '')}",
            f"--storage.tsdb.path={self.dir}/data",
            f"--web.listen-address={self.address}",
        )
        self.wait_for(self.is_ready, "Prometheus")

    def test_every_query_has_results(self):
        self.fabric(CLOS, "--optical")
        self.fault("host1:0", "width=1")
        self.now = int(time.time())
        self.store_metrics()
        self.start_prometheus()
        text = (ROOT / "packaging/grafana/ubtools-dashboard.json").read_text()
        text = re.sub(r"\$(instance|node)", ".*", text).replace("$__rate_interval", "4m")
        dashboard = json.loads(text)
        values = {}
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                series = self.ask("query", query=target["expr"], time=self.now)["result"]
                self.assertTrue(series, target["expr"])
                values[panel["title"]] = max(float(each["value"][1]) for each in series)
                for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
                    self.assertIn(label, series[0]["metric"])
        self.assertEqual(values["Status"], 1)
        self.assertEqual(values["Endpoints to drain"], 1)
        self.assertEqual(values["Lanes not in use"], 3)
        for variable in dashboard["templating"]["list"][1:]:
            metric, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            self.assertTrue(self.ask(f"label/{label}/values", **{"match[]": metric}))

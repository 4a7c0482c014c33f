"""ubperf's listener: many clients, its limits, its key, and what a client says of a bad path."""

import json
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path
from typing import Any

from network import Host, two_hosts
from support import Argument, ProgramTest, sanitizer_runtime
from test_urma import HAS_MODULE, PREFIX

CLIENT, SERVER = "192.0.2.1", "192.0.2.2"
RAW_CLIENT = Path(__file__).with_name("raw_client.py")
READ, SEND, UTP, UM = 1, 2, 2, 2


class ListenerTest(ProgramTest):
    client: Host
    server: Host

    def listen(self, *options: Argument) -> "subprocess.Popen[bytes]":
        self.client, self.server = two_hosts(self)
        return self.listen_on(self.server, SERVER, *options)

    def listen_on(self, host: Host, address: str, *options: Argument) -> "subprocess.Popen[bytes]":
        return host.serve("ubperf", "-S", f"uboe:{address}", "--listen", "--events", *options)

    def perf(self, *words: Argument, host: "Host | None" = None) -> list[Argument]:
        return [*(host or self.client).enter, "ubperf", "-S", "uboe", "--events", *words]

    def verified(self, *words: Argument, host: "Host | None" = None) -> Any:
        document = self.json(*self.perf("--verify", "-n", 5, *words, host=host))
        self.assertTrue(document["results"][0]["verified"])
        return document

    def raw(self, case: str, own: str = CLIENT, **options: Any) -> list[Argument]:
        return [
            *self.client.enter,
            "python3",
            "-S",
            RAW_CLIENT,
            own,
            SERVER,
            case,
            json.dumps(options),
        ]

    def ask(self, case: str, stdin: bytes = b"", **options: Any) -> Any:
        return json.loads(self.call(*self.raw(case, **options), stdin=stdin).stdout)

    def hold(self, **options: Any) -> "tuple[subprocess.Popen[bytes], Any]":
        holder = self.start(*self.raw("hold", **options))
        assert holder.stdout
        return holder, json.loads(holder.stdout.readline())

    def running(self, command: list[Argument]) -> "subprocess.Popen[bytes]":
        """A test that goes on until it is stopped."""
        client = self.start(*command, "-t", 100, "-i", 0.05, "--warmup", 0, "--rate", "20M")
        assert client.stdout
        self.assertIn(b"BYTES", client.stdout.readline())
        return client

    def nft(self, host: Host, hook: str, *rules: str) -> None:
        chain = f"add chain inet t c {{ type filter hook {hook} priority 0; }}"
        lines = ["add table inet t", chain, *(f"add rule inet t c {rule}" for rule in rules)]
        self.call(*host.enter, "nft", "-f", "-", stdin="\n".join([*lines, ""]).encode())


class SideBySide(ListenerTest):
    def test_running_stalled_and_idle_clients_hold_nobody_up(self) -> None:
        listener = self.listen()
        self.client.run("for n in 3 4; do ip address add 192.0.2.$n/24 dev wire; done")
        self.assertFalse(self.verified(SERVER, "-s", "1,2")["listener_was_shared"])
        running = self.running(self.perf("-S", "uboe:192.0.2.3", SERVER))
        self.running(self.perf("-S", "uboe:192.0.2.4", SERVER)).send_signal(signal.SIGSTOP)
        self.hold(idle=100)
        self.assertTrue(self.verified(SERVER, "--op", "read")["listener_was_shared"])
        self.assertIsNone(running.poll())
        self.assertIn(b"write bandwidth", self.stop(running))
        self.stop(listener)

    def test_one_address_cannot_take_all_places(self) -> None:
        self.listen()
        self.client.run("ip address add 192.0.2.3/24 dev wire")
        answers = self.hold(own="192.0.2.3", admitted=17)[1]
        refusals = [answer.get("refused") for answer in answers]
        self.assertEqual(refusals, [None] * 16 + ["too many clients from this address"])
        self.verified(SERVER)

    def test_listening_hosts_are_clients_both_ways_at_once(self) -> None:
        for ours, theirs in (CLIENT, SERVER), ("2001:db8::1", "2001:db8::2"):
            a, b = two_hosts(self)
            listeners = [self.listen_on(a, ours), self.listen_on(b, theirs)]
            tcpdump = a.capture("wire", path := self.dir / "wire.pcap")
            running = self.running(self.perf(ours, "-s", 4096, host=b))
            for words in "--op read", "-b --flows 3", "--op send --transport utp -b":
                self.assertEqual(
                    self.verified(theirs, "-s", 1024, *words.split(), host=a)["from"], ours
                )
            self.verified(ours, host=a)
            for host, target in (a, theirs), (b, ours), (a, ours):
                ping = ["ubping", "-S", "uboe", "-c", 2, "-i", 0.01, "-W", 20, target]
                self.assertEqual(self.json(*host.enter, *ping)["received"], 2)
            for process in running, *listeners:
                self.stop(process)
            a.finish(tcpdump, path, theirs)
            totals = self.json("ubdump", "-r", path, "--stats")["totals"]
            self.assertEqual((totals["bad_icrc"], totals["malformed"]), (0, 0))
            others = "not (udp dst port 4792 or udp dst port 9)"
            self.assertEqual(self.out("tcpdump", "-Z", "root", "-nr", path, others), "")

    def test_the_port_keeps_one_owner_while_it_is_lent(self) -> None:
        self.listen()
        self.running(self.perf(SERVER, "--flows", 2, host=self.server))
        for program in "ubperf", "ubping":
            listen = [program, "-S", f"uboe:{SERVER}", "--listen"]
            self.refused("has only one owner", *self.server.enter, *listen)
        join = (
            "from socket import *; s = socket(AF_INET, SOCK_DGRAM)\n"
            "for option in SO_REUSEADDR, SO_REUSEPORT: s.setsockopt(SOL_SOCKET, option, 1)\n"
            f"s.bind(('{SERVER}', 4792))"
        )
        self.refused("already in use", *self.server.enter, "python3", "-Sc", join, status=1)

    def test_a_client_outlives_the_listener_that_lent_it_the_port(self) -> None:
        self.listen()
        lender = self.listen_on(self.client, CLIENT)
        first, second = (self.running(self.perf(SERVER)) for _ in range(2))
        self.stop(lender)
        self.stop(first)
        self.stop(second)

    @unittest.skipUnless(os.geteuid() == 0, "needs a second user")
    def test_another_user_gets_no_socket_and_gives_none(self) -> None:
        self.listen()
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        python = [*nobody, "env", "PATH=/usr/bin", "python3", "-Sc"]
        unix = "from socket import *; import sys; s = socket(AF_UNIX, SOCK_SEQPACKET)\n"
        borrow = f"s.connect('\\0ubtools/udp/{SERVER}/4792'); print(s.recvmsg(99, 999)[:2])"
        self.assertEqual(self.out(*self.server.enter, *python, unix + borrow), "(b'', [])\n")
        lend = (
            f"u = socket(AF_INET, SOCK_DGRAM); u.bind(('{CLIENT}', 4792))\n"
            f"s.bind('\\0ubtools/udp/{CLIENT}/4792'); s.listen()\n"
            "print('listening on', file=sys.stderr, flush=True); input()"
        )
        self.client.serve(*python, unix + lend)
        self.refused("another user's listener", *self.perf(SERVER))


class Limits(ListenerTest):
    def test_a_large_line_takes_little_memory(self) -> None:
        """0.1.0 went to 541 MB for the first of these."""
        listener = self.listen("--max-memory", "1M")

        def peak() -> int:
            status = Path(f"/proc/{listener.pid}/status").read_text()
            return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) << 10

        before = peak()
        for count, greets in (690000, False), (20000, True):
            line = b'{"queues":[' + b"{}," * count + b"{}]}\n"
            self.assertIsNone(self.ask("say", line, greets=greets))
        self.assertIsNone(self.ask("say", b'{"a":' * 9 + b"1" + b"}" * 9 + b"\n", greets=True))
        self.assertLess(peak() - before, (8 if sanitizer_runtime() else 2) << 20)
        self.json(*self.perf(SERVER, "-n", 50))

    def test_memory_is_counted_over_all_clients(self) -> None:
        self.listen("--max-memory", "16M")
        self.refused("more than the listener's --max-memory", *self.perf(SERVER, "--flows", 64))
        holder = self.hold(admitted=1, test={"size": 8 << 20})[0]
        self.verified(SERVER, "-s", 1024)
        self.refused("other clients have left", *self.perf(SERVER, "-s", "8M"))
        holder.kill()
        self.json(*self.perf(SERVER, "-s", "8M", "-n", 1))

    def test_time_is_counted_over_all_of_a_clients_tests(self) -> None:
        self.listen("--max-time", 0.5)
        self.refused("--max-time of 0.5 s", *self.perf(SERVER, "-s", "1:1M", "-t", 0.4))
        endless = self.start(*self.perf(SERVER, "-n", 10**9, "--rate", "1M", "-s", 1024))
        lingering = self.ask("linger")
        self.assertIn("--max-time", lingering["refused"])
        self.assertLessEqual(lingering["tests"], 5)
        self.assertIn(b"have taken more than", endless.communicate(timeout=30)[1])

    def test_a_peer_that_is_not_heard_gets_little(self) -> None:
        """0.1.0 sent to the first of these for as long as it asked."""
        self.listen()
        both = {"both_directions": 1, "duration_ns": 60 * 10**9}
        unreliable = {**both, "op": SEND, "transport": UTP, "mode": UM}
        cases: list[tuple[dict[str, Any], range]] = [
            ({"test": {**unreliable, "flows": 16}}, range(1, 40_000)),
            ({"test": {**both, "size": 65536}}, range(1, 40_000)),
            ({"test": {"op": READ, "size": 65536}, "reads": 8}, range(4096, 40_000)),
            ({"test": unreliable, "answers": 1}, range(1 << 20, 5 << 20)),
        ]
        addresses = [f"192.0.2.{10 + number}" for number in range(len(cases))]
        self.nft(
            self.server, "output", *(f"ip daddr {a} udp dport 4792 counter" for a in addresses)
        )
        self.client.run("; ".join(f"ip address add {a}/24 dev wire" for a in addresses))
        clients = [self.start(*self.raw("draw", a, **c[0])) for a, c in zip(addresses, cases)]
        for client, address, (options, allowed) in zip(clients, addresses, cases):
            with self.subTest(options):
                seen = json.loads(client.communicate(timeout=60)[0])
                self.assertRegex(str(seen["end"]), "ack timeout|not heard")
                self.assertGreater(seen["challenges"], 1)
                rules = self.out(*self.server.enter, "nft", "list", "ruleset")
                self.assertIn(int(re.findall(rf"{address} .* bytes (\d+)", rules)[0]), allowed)

    @unittest.skipUnless(HAS_MODULE, "needs liburma; URMA_PREFIX says where it is")
    def test_unreliable_sends_through_liburma_wait_for_the_clients(self) -> None:
        self.client, self.server = two_hosts(self)
        self.env["LD_LIBRARY_PATH"] = f"{PREFIX}/lib64"
        self.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        ubperf = ["--", "ubperf", "--events"]
        self.server.serve("soft-ub", "exec", "--address", SERVER, *ubperf, f"--listen={SERVER}")
        test = {"op": SEND, "transport": UTP, "mode": UM, "both_directions": 1}
        self.assertIn("not heard", self.ask("draw", test=test)["end"]["refused"])
        client = [*self.client.enter, "soft-ub", "exec", "--address", CLIENT, *ubperf, SERVER]
        self.call(*client, "--op", "send", "--mode", "um", "-b", "-n", 20)

    def test_it_sends_to_nobody_but_its_client(self) -> None:
        self.listen()
        self.assertIn("queues", self.ask("request"))
        self.assertIn("NAT breaks UB", self.ask("request", address="192.0.2.77")["refused"])


class Key(ListenerTest):
    def test_only_those_who_have_it_are_admitted(self) -> None:
        self.listen("--key", self.file("key", "open sesame\n"))
        for saved in b"open sesame", b"open sesame\r\n", b"\xef\xbb\xbfopen sesame\r\n\r\n":
            self.verified(SERVER, "--key", self.file("copy", saved))
        self.refused("give --key FILE", *self.perf(SERVER))
        self.refused("key is wrong", *self.perf(SERVER, "--key", self.file("other", "Open sesame")))
        self.assertNotIn("queues", self.ask("request"))
        proved, replayed = self.ask("prove", key="open sesame")
        self.assertEqual((proved.get("refused"), replayed["refused"]), (None, "the key is wrong"))
        self.call(*self.client.enter, "ubping", "-S", "uboe", "-c", 1, "-W", 20, SERVER)

    def test_a_file_that_holds_no_key_is_refused(self) -> None:
        listen = [*Host(self).enter, "ubperf", "-S", "uboe:127.0.0.1", "--listen", "--key"]
        for content in "", "\r\n":
            self.refused("the key is empty", *listen, self.file("key", content))
        self.refused("4,096 bytes at most", *listen, "/dev/zero")
        self.refused("No such file", *listen, self.dir / "absent")


class Reaching(ListenerTest):
    def test_a_names_addresses_are_tried_in_turn(self) -> None:
        self.listen()
        self.server.run("ip address add 192.0.2.3/24 dev wire")
        lines = [f"{address} peer\n" for address in ("2001:db8::2", "192.0.2.3", SERVER)]
        hosts = self.file("hosts", "".join([*lines, "192.0.2.3 none\n2001:db8::2 none\n"]))
        mount = f'mount --bind {hosts} /etc/hosts && exec "$@"'
        named = [*self.client.enter, "unshare", "-m", "sh", "-c", mount, "sh"]
        self.env["RESOLV_MULTI"] = "on"
        for program in ["ubperf", "-n", 5], ["ubping", "-c", 1, "-W", 20]:
            document = self.json(*named, *program, "-S", "uboe", "--events", "peer")
            self.assertEqual(document["target"], SERVER)
        self.refused("at none of its addresses", *named, "ubperf", "-S", "uboe", "none")

    def test_a_path_that_drops_large_packets_or_all_udp(self) -> None:
        """The cases run at once, as each waits for a timeout."""
        self.listen()
        self.nft(
            self.server,
            "input",
            "ip saddr 192.0.2.10-192.0.2.19 meta length > 1500 drop",
            "ip saddr 192.0.2.20-192.0.2.29 ip protocol udp drop",
        )
        cases = [
            (10, "-s 64,8K,16K --verify --flows 8", 0, "the MTU falls back from 4096 to 1024"),
            (11, "--mtu 4096", 1, "drops packets with 4096 bytes"),
            (12, "--op send --transport utp -s 2K", 1, "drops packets with 2048 bytes"),
            (20, "", 1, "UDP port 4792 is probably filtered"),
            (21, "--op send --transport utp", 1, "UDP port 4792 is probably filtered"),
        ]
        self.client.run("; ".join(f"ip address add 192.0.2.{c[0]}/24 dev wire" for c in cases))
        clients = [
            self.start(*self.perf("-S", f"uboe:192.0.2.{n}", SERVER, "-n5", "--json", *w.split()))
            for n, w, _, _ in cases
        ]
        ping = [*self.client.enter, "ubping", "-S", "uboe:192.0.2.13", "-c", 1, "-W", 0.1, SERVER]
        self.client.run("ip address add 192.0.2.13/24 dev wire")
        self.refused("probably drops large packets", *ping, "--events", "-s", 2000, status=1)
        for client, (_, words, status, said) in zip(clients, cases):
            out, err = client.communicate(timeout=60)
            self.assertIn(said, (out + err).decode(), words)
            self.assertEqual(client.returncode, status, words)
            self.assertEqual(json.loads(out)["mtu_fell_back"], status == 0)
            if status == 0:
                self.assertEqual([r["mtu"] for r in json.loads(out)["results"]], [4096, 1024, 1024])

    def test_a_version_mismatch_names_both(self) -> None:
        self.listen()
        old_hello = b'{"ubperf":1,"test":{},"cards":[]}' + b" " * 400 + b"\n"
        self.assertRegex(self.ask("say", old_hello)["refused"], r"version 1 .*0\.1\.0.* version 2")
        for port, answer, named in (
            (5001, {"refused": "that is not version 1 of ubperf's handshake"}, r"1 .*0\.1\.0"),
            (5002, {"ubperf": 3, "release": "7.0.0"}, r"3 .*7\.0\.0"),
        ):
            script = (
                f"import socket, sys; s = socket.create_server(('{SERVER}', {port}))\n"
                "print('listening on', file=sys.stderr, flush=True); c = s.accept()[0]\n"
                f"c.recv(999); c.sendall({json.dumps(answer).encode()!r} + b'\\n'); c.recv(1)"
            )
            self.server.serve("python3", "-Sc", script)
            said = self.call(*self.perf(SERVER, "--port", port), status=2).stderr
            self.assertRegex(said, rf"listener speaks version {named}.* this client version 2")

"""A client of ubperf's listener that speaks the handshake by hand, and has no data path.

Usage: raw_client.py OWN_IP LISTENER_IP CASE [JSON]. It prints what it saw as JSON.
"""

import hmac
import json
import select
import socket
import struct
import sys
import time
import zlib
from typing import Any

OWN, LISTENER, CASE = sys.argv[1:4]
OPTIONS = json.loads(sys.argv[4]) if len(sys.argv) > 4 else {}
PORT = 4792
NONCE = "5" * 64
TEST_ZEROS = """op transport mode go_back_n latency both_directions spray verify under_load mtu count
    warmup_count warmup_ns key offload rate"""
QUEUE_ZEROS = "uasid jetty_token channel first_psn mtu base size token_id token offload"


class Control:
    def __init__(self) -> None:
        self.socket = socket.create_connection((LISTENER, PORT), 30, (OWN, 0))
        self.lines = self.socket.makefile("rb")

    def say(self, message: Any) -> None:
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def ask(self, message: Any) -> Any:
        self.say(message)
        return json.loads(self.lines.readline() or "null")

    def greet(self) -> Any:
        return self.ask({"ubperf": 2, "release": "test", "nonce": NONCE})

    def request(self, **members: int) -> Any:
        test = dict.fromkeys(TEST_ZEROS.split(), 0)
        test.update({"size": 1024, "depth": 16, "flows": 1, "duration_ns": 10**9, **members})
        queue = {
            **dict.fromkeys(QUEUE_ZEROS.split(), 0),
            "jetty": 2048,
            "address": OPTIONS.get("address", OWN),
            "jetty_tail": "",
            "segment_tail": "",
        }
        count = test["flows"] << test["both_directions"]
        return self.ask({"test": test, "queues": [queue] * count})


def with_icrc(payload: bytes) -> bytes:
    size = 8 + len(payload) + 4
    ip = struct.pack(">BBHHHBBH", 0x45, 0xFF, 20 + size, 0, 0x4000, 0xFF, 17, 0xFFFF)
    ip += socket.inet_aton(OWN) + socket.inet_aton(LISTENER)
    udp = struct.pack(">HHHH", PORT, PORT, size, 0xFFFF)
    return payload + struct.pack("<I", zlib.crc32(ip + udp + payload))


def rtp_header(opcode: int, queue: Any, psn: int) -> bytes:
    tpn = queue["channel"].to_bytes(3, "big")
    return bytes([opcode, 0, 0, 0, 0]) + tpn + struct.pack(">II", psn & 0xFFFFFF, 0)


def read_request(queue: Any, number: int) -> bytes:
    """For 64 KiB: BTAH, TAIDETAH, OFSTETAH, MAETAH and TVETAH."""
    headers = struct.pack(">BBHI", 0x06, 0x48, number, 2048) + bytes(8)
    headers += struct.pack(">QIII", queue["base"], queue["token_id"] << 8, 65536, queue["token"])
    return rtp_header(0x81, queue, number) + headers


def answer(challenge: bytes, queue: Any) -> bytes:
    """BTAH's initiator and MTETAH's target change, and the immediate stays."""
    initiator = struct.unpack_from(">I", challenge, 20)[0] + 1
    return challenge[:20] + struct.pack(">II", initiator, queue["jetty"]) + challenge[28:-4]


def draw() -> Any:
    """Lets the listener send, and counts. It acknowledges blindly, by the PSNs of the handshake."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.bind((OWN, PORT))
    control = Control()
    control.greet()
    queues = control.request(**OPTIONS["test"])["queues"]
    control.say({"go": True})
    for number in range(OPTIONS.get("reads", 0)):
        udp.sendto(with_icrc(read_request(queues[0], number)), (LISTENER, PORT))
    answers, challenges, acknowledged = OPTIONS.get("answers", 0), 0, 0
    while True:
        ready = select.select([udp, control.socket], [], [], 30)[0]
        if udp in ready:
            packet = udp.recv(65536)
            if packet[0] == 0 and struct.unpack_from(">I", packet, 20)[0] & 0xFFFFF == 1022:
                challenges += 1
                if challenges <= answers:
                    udp.sendto(with_icrc(answer(packet, queues[-1])), (LISTENER, PORT))
        elif (message := json.loads(control.lines.readline())) and "posted" not in message:
            return {"challenges": challenges, "end": message}
        else:
            control.say({})
            for queue in queues:
                ack = rtp_header(0x02, queue, queue["first_psn"] + acknowledged)
                udp.sendto(with_icrc(ack), (LISTENER, PORT))
            acknowledged += 1


def hold() -> Any:
    """Takes places at the listener, and keeps them for as long as it lets us."""
    controls = [Control() for _ in range(OPTIONS.get("idle", 0))]
    answers = []
    for _ in range(OPTIONS.get("admitted", 0)):
        controls.append(control := Control())
        answers.append(control.greet())
        if "refused" not in answers[-1]:
            control.request(**OPTIONS.get("test", {}))
            control.say({"go": True})
    print(json.dumps(answers), flush=True)
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        for control, said in zip(controls[OPTIONS.get("idle", 0) :], answers):
            if "refused" not in said:
                control.say({})


def request() -> Any:
    control = Control()
    control.greet()
    return control.request()


def prove() -> Any:
    """Gives the right proof, and then the same again on another connection."""
    first, second = Control(), Control()
    text = f"ubperf client {NONCE} {first.greet()['challenge']}"
    proof = {"proof": hmac.new(OPTIONS["key"].encode(), text.encode(), "sha256").hexdigest()}
    second.greet()
    return [first.ask(proof), second.ask(proof)]


def say() -> Any:
    """Sends standard input, after a greeting if one is wanted."""
    control = Control()
    if OPTIONS.get("greets"):
        control.greet()
    try:
        control.socket.sendall(sys.stdin.buffer.read())
        return json.loads(control.lines.readline() or "null")
    except OSError:
        return None


def linger() -> Any:
    """Runs short tests one after another, and does not say that more are to come."""
    control = Control()
    control.greet()
    for tests in range(64):
        if "refused" in (said := control.request(duration_ns=10**8)):
            return {"tests": tests, **said}
        control.say({"go": True})
        time.sleep(0.5)
        said = control.ask({"posted": [0]})
        while not {"tally", "refused"} & set(said):
            said = json.loads(control.lines.readline())
        if "refused" in said:
            return {"tests": tests, **said}
    return {"tests": 64}


CASES = {case.__name__: case for case in (draw, hold, request, prove, say, linger)}
print(json.dumps(CASES[CASE]()))

"""Usage: delay_line.py TAP TAP MILLISECONDS. Joins two new tap devices, with a delay each way."""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque

TUNSETIFF = 0x400454CA
TAP_WITHOUT_HEADER = 0x1002


def open_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_HEADER))
    return tap


def main() -> None:
    near, far = open_tap(sys.argv[1]), open_tap(sys.argv[2])
    delay = float(sys.argv[3]) / 1000
    waiting: deque[tuple[float, int, bytes]] = deque()
    print(flush=True)
    while True:
        timeout = max(waiting[0][0] - time.monotonic(), 0) if waiting else None
        for tap in select.select([near, far], [], [], timeout)[0]:
            other = far if tap == near else near
            waiting.append((time.monotonic() + delay, other, os.read(tap, 65536)))
        while waiting and waiting[0][0] <= time.monotonic():
            _, tap, frame = waiting.popleft()
            try:
                os.write(tap, frame)
            except OSError:
                pass  # That end is not up yet.


if __name__ == "__main__":
    main()

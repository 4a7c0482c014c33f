"""Usage: many_hosts.py HOSTS [DEAD_HOST]. Times `ubping --all` in namespaces, for `make bench`."""

import json
import sys
import time

from cluster import Cluster, has_open_mpi
from support import ProgramTest


def main() -> None:
    if not has_open_mpi():
        print("null")
        return
    test = ProgramTest()
    test.setUp()
    try:
        cluster = Cluster(test, int(sys.argv[1]))
        for host in sys.argv[2:]:
            cluster.lose(host)
        start = time.monotonic()
        report = cluster.json("ubping", "-S", "uboe", "--all", status=None)
        print(json.dumps({**report, "seconds": time.monotonic() - start}))
    finally:
        test.doCleanups()


if __name__ == "__main__":
    main()

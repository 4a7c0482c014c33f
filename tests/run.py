"""Runs the unit and end-to-end tests against each build given, on all cores."""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import time
import unittest
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent


@dataclass
class Outcome:
    title: str
    passed: int
    failed: int
    skipped: int
    details: str
    seconds: float = 0


def run_unit(title: str, program: Path) -> Outcome:
    done = subprocess.run(
        [program], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
    )
    passed = len(re.findall(r"^\[ +OK \]", done.stdout, re.M))
    started = len(re.findall(r"^\[ RUN +\]", done.stdout, re.M))
    ran = done.stdout.split("test(s) run.")[0]  # the summary lists skipped tests again
    skipped = len(re.findall(r"^\[ +SKIPPED \]", ran, re.M))
    failed = max(started - passed - skipped, int(done.returncode != 0))
    return Outcome(title, passed, failed, skipped, done.stdout if failed else "")


def run_module(title: str, build: Path, module: str) -> Outcome:
    os.environ["UBTOOLS_BUILD"] = str(build.resolve())
    sys.path.insert(0, str(TESTS / "e2e"))
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromName(module).run(result)
    problems = result.failures + result.errors
    details = [f"FAILED {test}\n{trace}" for test, trace in problems]
    details += sorted({f"  skipped: {reason}\n" for _, reason in result.skipped})
    failed = len({getattr(test, "test_case", test).id() for test, _ in problems})
    passed = max(result.testsRun - failed - len(result.skipped), 0)
    return Outcome(title, passed, failed, len(result.skipped), "".join(details))


def run(job: tuple[Path, Path]) -> Outcome:
    build, source = job
    title = f"{build}: {source.parent.name}/{source.stem}"
    start = time.monotonic()
    if source.suffix == ".c":
        outcome = run_unit(title, build / "tests" / "unit" / source.stem)
    else:
        outcome = run_module(title, build, source.stem)
    outcome.seconds = time.monotonic() - start
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="run the files with one of these words in their name, as in a,b"
    )
    parser.add_argument("builds", nargs="+", type=Path)
    arguments = parser.parse_args()
    sources = sorted(TESTS.glob("unit/*.c")) + sorted(TESTS.glob("e2e/test_*.py"))
    sources = [s for s in sources if any(word in s.stem for word in arguments.only.split(","))]
    jobs = [(build, source) for build in arguments.builds[::-1] for source in sources]
    passed = failed = skipped = 0
    # Many tests spend their time waiting, so there are more workers than cores.
    with multiprocessing.Pool(2 * multiprocessing.cpu_count(), maxtasksperchild=1) as pool:
        for outcome in pool.imap_unordered(run, jobs):
            verdict = "FAIL" if outcome.failed else "ok"
            print(f"{verdict:4} {outcome.title} ({outcome.passed} in {outcome.seconds:.1f} s)")
            print(outcome.details, end="", flush=True)
            passed += outcome.passed
            failed += outcome.failed
            skipped += outcome.skipped
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())

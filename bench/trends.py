"""Healthy links with noise give no warning of a trend, and ramps get one before their limit."""

import json
from typing import Any

from harness import Bench, output

LARGE = "clos:leaves=8,spines=4,hosts=4"
SMALL = "clos:leaves=2,spines=2,hosts=1"
# The time between looks, the healthy time before the ramp, the ramp, and how many are played.
RAMPS = [
    ("2.5s", "10s", "30s", 20),
    ("1min", "1h", "20min", 20),
    ("1min", "1d", "1d", 3),
    ("1min", "1d", "14d", 1),
]


def play(bench: Bench, *words: str | int) -> Any:
    return json.loads(output([bench.build / "bench" / "trends", *words]))


def healthy_day(bench: Bench) -> None:
    scores = [play(bench, LARGE, seed, "1min", "1d", 0, "ber") for seed in range(2)]
    links = sum(score["links"] for score in scores)
    warnings = sum(score["false_warnings"] for score in scores)
    title = f"a day of {links} healthy links, with noise, swings and bursts, a look each minute"
    bench.report(title, f"{warnings} warnings that a link gets worse", not warnings, "0")


def ramps(bench: Bench, interval: str, healthy: str, length: str, count: int) -> None:
    scores = [
        play(bench, SMALL, seed, interval, healthy, length, what)
        for seed in range(count)
        for what in ("ber", "light")
    ]
    caught = [score for score in scores if score["warned"] is not None]
    false = sum(score["false_warnings"] for score in scores)
    title = f"error rate or light ramps to its limit in {length}, a look each {interval}"
    figures = f"{len(caught)} of {len(scores)} caught"
    if caught:
        shares = [score["warned"] for score in caught]
        error = max(abs(score["began"]) for score in caught)
        figures += f", {min(shares):.0%} to {max(shares):.0%} of the way"
        figures += f", the beginning dated to within {error:.0%} of it"
    figures += f"; {false} false warnings"
    met = len(caught) == len(scores) and not false
    bench.report(title, figures, met, "all before the limit, none false")


def run(bench: Bench) -> None:
    healthy_day(bench)
    for ramp in RAMPS:
        ramps(bench, *ramp)

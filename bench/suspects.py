"""Seeded rounds of lossy links on a Clos of 1,024 hosts, found from echoes between the hosts.

soft-ub's packets are too slow for all rounds. So their losses are drawn along its route tables,
and a few rounds are run again with packets.
"""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import Bench, output

DRAWN_ROUNDS = 200
SENT_ROUNDS = 4
WORKERS = 2

Score = dict[str, int]


def play(bench: Bench, how: str, rounds: int) -> dict[str, Score]:
    each = rounds // WORKERS
    program = bench.build / "bench" / "suspects"
    with ThreadPoolExecutor(WORKERS) as pool:
        texts = pool.map(lambda first: output([program, how, each, first]), range(0, rounds, each))
    parts = [json.loads(text) for text in texts]
    return {who: add_up([part[who] for part in parts]) for who in parts[0]}


def add_up(scores: list[Score]) -> Score:
    total = {key: sum(score[key] for score in scores) for key in scores[0]}
    total["most_links"] = max(score["most_links"] for score in scores)
    return total


def tell(score: Score) -> str:
    found = f"{score['found']} of {score['faults']} found"
    return f"{found}, {score['wrong']} of {score['suspects']} suspects wrong"


def report(bench: Bench, title: str, score: Score, more: str) -> None:
    size = score["links"] / max(score["suspects"], 1)
    figures = f"{tell(score)}; a suspect has {size:.1f} links on average, {score['most_links']} at"
    figures += f" most, since a leaf's uplinks look alike{more}"
    met = score["found"] >= 0.99 * score["faults"] and score["wrong"] <= 0.01 * score["suspects"]
    bench.report(title, figures, met, "at least 99% found, at most 1% wrong")


def run(bench: Bench) -> None:
    drawn = play(bench, "drawn", DRAWN_ROUNDS)
    title = f"1 to 5 links losing 1% among 1,024 hosts, {DRAWN_ROUNDS} rounds with drawn losses"
    baseline = f". 007's vote, given true paths but no retries: {tell(drawn['007'])}, 1 link each"
    report(bench, title, drawn["ours"], baseline)
    sent = play(bench, "sent", SENT_ROUNDS)
    report(bench, f"The first {SENT_ROUNDS} of them with soft-ub's packets", sent["ours"], "")

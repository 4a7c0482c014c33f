"""Seeded rounds of lossy links on a Clos of 1,024 hosts, found from echoes between the hosts.

soft-ub's packets are too slow for all rounds. So their losses are drawn along its route tables,
and a few rounds are run again with packets. So are shapes whose routes are not the shortest.
"""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import Bench, output

DRAWN_ROUNDS = 200
SENT_ROUNDS = 2
WORKERS = 2
SHAPES = {  # and their rounds
    "torus:5x5": 10,
    "dragonfly:groups=4,switches=3,hosts=2": 10,
    "zcube:n=3,levels=2": 10,
    "ubmesh:rack": 4,
}

Score = dict[str, int]


def play(bench: Bench, how: str, rounds: int, *shape: str) -> dict[str, Score]:
    each = rounds // WORKERS
    program = bench.build / "bench" / "suspects"
    with ThreadPoolExecutor(WORKERS) as pool:
        firsts = range(0, rounds, each)
        texts = pool.map(lambda first: output([program, how, each, first, *shape]), firsts)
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


def run_shapes(bench: Bench, how: str) -> Score:
    return add_up([play(bench, how, rounds, shape)["ours"] for shape, rounds in SHAPES.items()])


def report_shapes(bench: Bench) -> None:
    title = "One link losing 1% on a torus, a dragonfly, a ZCube or a rack"
    score = run_shapes(bench, "tables")
    figures = f"{tell(score)}; {score['unused']} of the links were listed as used by no pair"
    used = score["faults"] - score["unused"]
    met = score["found"] >= 0.95 * used and score["wrong"] == score["guesses"]
    target = "at least 95% of used links found, no good part blamed"
    bench.report(f"{title}, with route tables", figures, met, target)
    score = run_shapes(bench, "plan")
    figures = f"{tell(score)}, of which {score['guesses']} are marked as a guess or name a pair"
    met = score["wrong"] == score["guesses"]
    bench.report("The same without the tables", figures, met, "no good part blamed for certain")


def run(bench: Bench) -> None:
    drawn = play(bench, "drawn", DRAWN_ROUNDS)
    title = f"1 to 5 links losing 1% among 1,024 hosts, {DRAWN_ROUNDS} rounds with drawn losses"
    baseline = f". 007's vote, given true paths but no retries: {tell(drawn['007'])}, 1 link each"
    report(bench, title, drawn["ours"], baseline)
    sent = play(bench, "sent", SENT_ROUNDS)
    report(bench, f"The first {SENT_ROUNDS} of them with soft-ub's packets", sent["ours"], "")
    report_shapes(bench)

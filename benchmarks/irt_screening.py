"""How often the screening of responses raises a false alarm, and how often it finds a planted fault.

python benchmarks/irt_screening.py [RUNS]
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
from collections import Counter

import numpy as np

from overheard import irt
from overheard.errors import InputError
from psychometrics.simulation import draw_paper_study, draw_scores, give_adaptively

GENERATOR = np.random.default_rng(0)


def draw(persons: int, tops: list[int], sd: float = 1.2, slope_sd: float = 0.0, missing: float = 0.0):
    steps = np.full((len(tops), max(tops)), np.inf)
    for row, top in zip(steps, tops, strict=True):
        row[:top] = GENERATOR.normal(0, 0.8) + (top > 1) * np.linspace(-1.5, 1.5, top)
    abilities = GENERATOR.normal(0, sd, (persons, 1)) * GENERATOR.lognormal(0, slope_sd, len(tops))
    scores = draw_scores(abilities, steps, GENERATOR)
    return np.where(GENERATOR.random(scores.shape) < missing, np.nan, scores)


def adaptive():
    steps = np.linspace(-3, 3, 30)[:, None]
    full = draw_scores(GENERATOR.normal(0, 1.5, (600, 1)), steps, GENERATOR)
    return give_adaptively(full, steps, 10, GENERATOR)


def with_first(scores, change):
    scores[:, 0] = change(scores[:, 0])
    return scores


def coded(scores, *codes):
    return np.where(GENERATOR.random(scores.shape) < 0.04, GENERATOR.choice(codes, scores.shape), scores)


HONEST = {
    "20 x 10 right/wrong": lambda: draw(20, [1] * 10),
    "100 x 5 right/wrong": lambda: draw(100, [1] * 5),
    "300 x 20 right/wrong": lambda: draw(300, [1] * 20),
    "300 x 20, SD 0.5": lambda: draw(300, [1] * 20, 0.5),
    "300 x 20, SD 3": lambda: draw(300, [1] * 20, 3),
    "300 x 20, half missing": lambda: draw(300, [1] * 20, missing=0.5),
    "2,000 x 20, slopes vary by 20%": lambda: draw(2000, [1] * 20, slope_sd=0.2),
    "400 x 6, scores 0 to 5": lambda: draw(400, [5] * 6),
    "400 x 6, scores 0 to 9": lambda: draw(400, [9] * 6),
    "100 x 6, scores 0 to 9, SD 0.2": lambda: draw(100, [9] * 6, 0.2),
    "15 x 5, scores 0 to 9": lambda: draw(15, [9] * 5),
    "30 x 10 right/wrong and one of 0 to 9": lambda: draw(30, [1] * 10 + [9]),
    "30 x 10 right/wrong and one of 0 to 20": lambda: draw(30, [1] * 10 + [20]),
    "300 x 12 of mixed lengths": lambda: draw(300, [1, 2, 4, 9] * 3),
    "the paper's study, whose DIF and second dimension 1d leaves out": lambda: draw_paper_study(GENERATOR),
    "600 x 30, adaptive": adaptive,
}
FAULTY = {
    "reversed, 100 x 5 ratings": lambda: with_first(draw(100, [4] * 5), lambda item: 4 - item),
    "reversed, 300 x 10 right/wrong": lambda: with_first(draw(300, [1] * 10), lambda item: 1 - item),
    "unrelated, 100 x 5 ratings": lambda: with_first(draw(100, [4] * 5), GENERATOR.permutation),
    "unrelated, 300 x 10 right/wrong": lambda: with_first(draw(300, [1] * 10), GENERATOR.permutation),
    "9 among 0 and 1, 30 x 10": lambda: coded(draw(30, [1] * 10), 9),
    "9 among 0 to 7, 100 x 6": lambda: coded(draw(100, [7] * 6), 9),
    "8 and 9 among 0 to 7, 100 x 6": lambda: coded(draw(100, [7] * 6), 8, 9),
    "8 and 9 among 0 to 7, 400 x 6": lambda: coded(draw(400, [7] * 6), 8, 9),
    "2 among 0 and 1, 400 x 10": lambda: coded(draw(400, [1] * 10), 2),
    "0 among 1 to 5, 400 x 6": lambda: coded(draw(400, [4] * 6) + 1, 0),
}


def outcome(data) -> str:
    try:
        warnings = irt.fit(data).warnings
    except InputError as error:
        return "code" if "--missing" in str(error) else "other refusal"
    return "+".join(note.kind for note in warnings) or "nothing"


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for title, designs in (("Honest tables", HONEST), ("With a fault in 4% of cells or in one item", FAULTY)):
        print(f"{title}, {runs} of each")
        for name, design in designs.items():
            found = Counter(outcome(design()) for _ in range(runs))
            print(f"  {name}: {', '.join(f'{kind} {count}' for kind, count in found.most_common())}")

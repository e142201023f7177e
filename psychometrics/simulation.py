"""Responses drawn from the model, for studies of a design before it is run."""

import numpy as np

from psychometrics.arrays import Floats
from psychometrics.responses import Responses, make_responses

PAPER_ITEMS = [f"item{number:02d}" for number in range(1, 37) if number != 14]
PAPER_SECOND_DIMENSION = [f"item{number}" for number in (20, 21, 25, 26, *range(28, 37))]


def draw_scores(abilities: Floats, steps: Floats, generator: np.random.Generator) -> Floats:
    """`abilities` is person x item or person x 1. `steps` is item x step, padded with +inf."""
    scores = np.empty((len(abilities), len(steps)))
    for item, column in enumerate(np.broadcast_to(abilities, scores.shape).T):
        logits = np.cumsum(column[:, None] - np.append(0.0, steps[item]), axis=1)
        scores[:, item] = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    return scores


def give_adaptively(full: Floats, steps: Floats, length: int, generator: np.random.Generator) -> Floats:
    """Keeps `length` of each person's right/wrong scores: a harder item follows a right answer."""
    scores, aim, rows = np.full(full.shape, np.nan), np.zeros(len(full)), np.arange(len(full))
    for turn in range(length):
        distance = np.abs(steps.T - aim[:, None] + generator.normal(0, 0.7, (len(full), 1)))
        item = np.where(np.isnan(scores), distance, np.inf).argmin(axis=1)
        scores[rows, item] = full[rows, item]
        aim += (full[rows, item] - 0.5) * 4 / (turn + 2)
    return scores


def draw_paper_study(generator: np.random.Generator) -> Responses:
    """50 engines by 35 items, with the means and SDs of Table IV of Dietrich, Wolfe and Vanhoy.

    The correlation of 0.65 is the paper's. The steps, and the DIF of 2 logits on six items, are ours.
    """
    second_group = np.repeat([0, 1], 25)
    means, sds = np.array([[-3.49, -0.67], [1.85, 0.28]]), np.array([[2.69, 1.90], [6.65, 2.57]])
    normals = generator.multivariate_normal([0, 0], [[1, 0.65], [0.65, 1]], 50)
    abilities = means[second_group] + sds[second_group] * normals
    dimension = np.isin(PAPER_ITEMS, PAPER_SECOND_DIMENSION).astype(int)
    dif = np.zeros(35)
    dif[generator.choice(35, 6, replace=False)] = [2, -2] * 3
    steps = generator.normal(0, 1.2, (35, 1)) + generator.uniform(0.3, 1.3, (35, 1)) * [-1, 1]
    scores = draw_scores(abilities[:, dimension] - np.outer(second_group - 0.5, dif), steps, generator)
    return make_responses(scores, items=PAPER_ITEMS, groups=["GA"] * 25 + ["GPS"] * 25)

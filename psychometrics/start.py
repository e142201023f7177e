"""A first guess at the parameters, close enough to save Newton's method its costly early steps."""

import numpy as np

from psychometrics.arrays import Floats, moments
from psychometrics.model import Model

LOGISTIC_VARIANCE = 2.9  # as in Cohen's PROX


def starting_point(model: Model) -> Floats:
    """If ability is normal among those with each score, a step is the log odds of its two scores plus the
    mean of their mean abilities. Stretched log odds of the raw scores stand in for ability."""
    design = model.design
    counts = design.counts.sum(axis=0)
    earned = counts @ np.arange(counts.shape[1])
    item_logits = _log_odds(earned, counts.sum(axis=1) * design.top_score)
    weights = design.persons_in_row
    abilities = np.empty((len(model.members), len(design.group_of_person)))
    for dimension, items in enumerate(model.members):
        top_score = design.top_score[items].astype(np.float64)
        for rows, sample in zip(model.persons, model.samples, strict=True):
            for block in sample.blocks:
                logits = _log_odds(block.raw_scores[dimension], block.answered[dimension] @ top_score)
                abilities[dimension, rows[block.persons]] = logits[block.pattern_of_person]
        item_variance = min(item_logits[items].var() / LOGISTIC_VARIANCE, 1.0)
        person_variance = min(float(moments(abilities[dimension], weights)[1]) / LOGISTIC_VARIANCE, 2.0)
        abilities[dimension] *= np.sqrt(1 + item_variance * (1 + person_variance))
    means = np.array([moments(abilities[:, rows], weights[rows])[0] for rows in model.persons])
    abilities -= means[0][:, None]

    sums = np.zeros(counts.shape)
    for rows, sample in zip(model.persons, model.samples, strict=True):
        for items, scores, ability in zip(model.members, sample.scores, abilities[:, rows], strict=True):
            weighted = (ability * weights[rows]).astype(np.float32)
            for score in range(counts.shape[1]):
                sums[items, score] += weighted @ (scores == score).astype(np.float32)
    centres, log_counts = sums / np.maximum(counts, 1), np.log(counts + 0.5)
    steps = (centres[:, :-1] + centres[:, 1:]) / 2 - np.diff(log_counts, axis=1)

    abilities -= (means - means[0])[design.group_of_person].T
    sds = np.maximum(np.sqrt(moments(abilities, weights)[1]), 0.5)
    correlation = 0.99 * moments(abilities[0] * abilities[-1], weights)[0] / (sds[0] * sds[-1])
    cholesky = [sds[0], correlation * sds[-1], np.sqrt(1 - correlation**2) * sds[-1]]
    lags = means[0] - means[1:]
    return np.concatenate(
        [
            steps[model.item_of_step, model.rank_of_step],
            cholesky[: model.shared_count - model.step_count],
            (lags[:, design.dimension] if design.has_dif else lags).ravel(),
        ]
    )


def _log_odds(earned: Floats, possible: Floats) -> Floats:
    return np.log((earned + 0.5) / (possible - earned + 0.5))

"""`ga`: pymoo's genetic algorithm, on the indices of the task's lists."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.config import Config
from pymoo.core.mutation import Mutation
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.sampling.rnd import IntegerRandomSampling
from pymoo.operators.selection.tournament import TournamentSelection

from learning.engines.cost_search import CostSearch, Walk
from learning.engines.engine import EngineOptions

Config.warnings["not_compiled"] = False  # pymoo would print it to standard output

_MUTATED_SHARE = 0.5  # of genes
_MUTATION_SPREADS = (0.05, 0.5)  # standard deviations, as shares of a list: one refines and one explores


class Genetic(CostSearch):
    """Binary tournaments, uniform crossover and Gaussian mutation. The best of parents and children live."""

    class Options(EngineOptions):
        population: int | None = Field(None, ge=2, le=10_000)
        generations: int | None = Field(None, ge=1)

    population: ClassVar[int] = 6
    generations: ClassVar[int] = 20  # of one walk; the first is drawn at random

    def walk(self) -> Walk:
        algorithm = GA(
            pop_size=self.population,
            sampling=IntegerRandomSampling(),
            selection=TournamentSelection(_tournament_winners),
            crossover=UniformCrossover(),
            mutation=_ClippedGaussian(),
            eliminate_duplicates=False,  # most of pymoo's time, and a known cost takes no probe anyway
            output=None,
        )
        problem = Problem(n_var=len(self.last_indices), xl=0, xu=self.last_indices, vtype=int)
        algorithm.setup(problem, termination=NoTermination(), seed=int(self.rng.integers(1 << 62)))
        for _ in range(self.generations):
            children = algorithm.ask()
            for child in children:
                child.F = np.array([(yield tuple(child.X.tolist()))])
            algorithm.tell(infills=children)


class _ClippedGaussian(Mutation):
    """pymoo's own redraws a gene that leaves its range, and so seldom tries the ends of a list."""

    def _do(self, problem: Problem, genes: NDArray, *_: Any, random_state: Any = None, **__: Any) -> NDArray:
        spreads = random_state.choice(_MUTATION_SPREADS, (len(genes), 1)) * problem.xu
        mutated = random_state.random(genes.shape) < _MUTATED_SHARE
        moved = genes + mutated * spreads * random_state.standard_normal(genes.shape)
        return np.clip(np.rint(moved), 0, problem.xu).astype(int)


def _tournament_winners(population: Any, pairs: NDArray, **_: Any) -> NDArray:
    costs = np.array([member.F[0] for member in population])
    return np.take_along_axis(pairs, costs[pairs].argmin(axis=1, keepdims=True), axis=1)

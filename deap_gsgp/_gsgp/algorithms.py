"""The climbers and the generational loop, in the style of `deap.algorithms`."""

import copy
import math
import time
from collections.abc import Sequence
from typing import Any

from deap import base, tools

from .._climb.loop import Climb, advance
from .._climb.neighborhood import Neighborhood
from .._climb.randomness import Rng
from .._climb.stopping import EDV, SignalRatio, TargetError, ValidationStop, as_rules, check_rules
from .._core.checks import check_count, check_sample_size
from .errors import evalLoss
from .generations import PopulationMethod
from .hill_climbing import ClimberMethod
from .individual import FitnessMin, SemanticTree, remade
from .operators import Step
from .runs import Run, generator_state, restore_generators
from .samplers import first_network, sampleNeurons
from .space import Space
from .toolbox import ToolboxMethod
from .vocabulary import REAL


def sshc(
    population: Sequence[Any],
    toolbox: Any,
    ngen: int = 1000,
    sample_size: int = 100,
    stop: Any = None,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = False,
    callback: Any = None,
    resume: Run | None = None,
) -> tuple[list[Any], Any]:
    """The Semantic Stochastic Hill Climber. Return `([best], logbook)`.

    ::

        current = the best of population
        for gen in 1..ngen:
            neighbours = sample_size mutants of current
            current = the best neighbour, if it improves
            if a rule in stop is true of the neighbours: break

    The toolbox needs `evaluate`, and either `neighbors` (such as `sampleTrees`) or `mutate`,
    which is used with `clone` and `map`. `logbook.stop_reason` says why the run ended.

    :param stop: A callable or a list of them, such as `TIE()`. Each gets a `Neighborhood`.
    :param stats: Compiled on the current model each generation, as `halloffame` is updated.
    :param callback: Like `stop`, but called after it; the place for a `Checkpoint`.
    :param resume: A loaded checkpoint to go on from, up to `ngen` generations in all. The
        population then only lends its class.
    """
    method = ClimberMethod(
        toolbox, check_sample_size("sample_size", sample_size), stats, halloffame
    )
    return _run(population, method, ngen, stop, verbose, callback, resume)


def eaSemantic(
    population: Sequence[Any],
    toolbox: Any,
    cxpb: float,
    mutpb: float,
    ngen: int,
    stop: Any = None,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = False,
    callback: Any = None,
    resume: Run | None = None,
    elitism: int = 1,
) -> tuple[list[Any], Any]:
    """`algorithms.eaSimple` with elitism and stopping rules. Return `(population, logbook)`.

    ::

        for gen in 1..ngen:
            children = varAnd(select(population, len(population) - elitism), cxpb, mutpb)
            population = its best `elitism` individuals + children
            if a rule in stop is true of the children beside their parents: break

    The toolbox needs `evaluate`, `select`, `mate` and `mutate`. The list is updated in place, and
    the logbook's `error` is that of its best individual. `stats` and `halloffame` see the whole
    population; `stop`, `callback` and `resume` are as in `sshc`.
    """
    method = PopulationMethod(toolbox, cxpb, mutpb, elitism, stats, halloffame)
    return _run(population, method, ngen, stop, verbose, callback, resume)


def _run(
    population: Sequence[Any],
    method: ToolboxMethod,
    ngen: int,
    stop: Any,
    verbose: bool,
    callback: Any,
    resume: Run | None,
) -> tuple[list[Any], Any]:
    started, limit = time.time(), ("ngen", check_count("ngen", ngen, 0))
    rules, callbacks = as_rules(stop, "stop"), as_rules(callback, "callback")
    _check_population(population, method.name)
    has_holdout = method.space is None or method.space.holdout is not None
    check_rules(rules, has_holdout, method.step)

    climb, current = _begin(population, method, resume)
    check_rules(rules, "holdout_error" in climb.records[0], None)
    if math.isnan(climb.records[0]["deviation"]) and any(isinstance(rule, EDV) for rule in rules):
        raise TypeError(
            "EDV needs the errors of each row: use SemanticTree individuals, and register "
            "mutate or evaluate with space=."
        )
    if current.fitness.weights[0] > 0 > (error := climb.records[0]["error"]) and any(
        isinstance(rule, TargetError) and rule.target >= 0 for rule in rules
    ):
        raise ValueError(
            "TargetError would stop at once: the error is minus a fitness that is maximised, now "
            f"{error:g}. To stop at a fitness of F, pass TargetError(-F)."
        )
    memo = method.memo(current)
    if memo and memo.space.domain != REAL and any(isinstance(x, EDV | SignalRatio) for x in rules):
        raise TypeError(
            "EDV and SignalRatio are for real outputs. Where a row is only right or wrong, use "
            "TIE, TargetError or Patience."
        )

    logbook = tools.Logbook()
    logbook.header = list(climb.records[0])
    for name, value in climb.records[0].items():
        if isinstance(value, dict):  # DEAP would print all of our columns again in each chapter
            logbook.chapters[name].header = list(value)

    def record(_: Neighborhood | None = None) -> None:
        for row in climb.records[len(logbook) :]:
            logbook.record(**row)
        if verbose:
            print(logbook.stream)

    def snapshot(neighborhood: Neighborhood) -> Run:
        states = [generator_state(generator) for generator in method.generators]
        return Run(neighborhood.model, climb, _fingerprint(neighborhood.model, method), states)

    record()
    current = advance(climb, current, method, limit, rules, [record, *callbacks], snapshot, started)
    logbook.stop_reason, living = climb.stop_reason, method.living(current)
    if any(isinstance(rule, ValidationStop) and rule.restore_best for rule in rules):
        lowest = climb.lowest_holdout(climb.populations or range(climb.gen + 1))
        living[:] = [remade(current, node) for node in climb.members(lowest)]
        method.evaluate(living)
        logbook.stop_reason += f"; generation {lowest} was restored"
    return living, logbook


def _check_population(population: Sequence[Any], name: str) -> None:
    if isinstance(population, SemanticTree) or not hasattr(population, "__len__"):
        raise TypeError("population must be a list of individuals, such as [individual].")
    if len(population) == 0:
        raise ValueError(f"The population is empty: {name} needs at least one individual.")
    if not all(hasattr(individual, "fitness") for individual in population):
        raise TypeError("Each individual of the population needs a fitness: see creator.create.")


def _fingerprint(individual: Any, method: ToolboxMethod) -> str:
    memo = method.memo(individual)
    if memo is None:
        raise TypeError("Checkpoints need SemanticTree individuals, evaluated on a SemanticSpace.")
    return memo.space.fingerprint


def _begin(population: Sequence[Any], method: ToolboxMethod, run: Run | None) -> tuple[Climb, Any]:
    if run is not None:
        resumed = _resumed(run, population[0], method)
        if isinstance(method, PopulationMethod) and isinstance(population, list):
            population[:] = resumed
        else:
            population = resumed
    # Even a valid fitness is measured again: it may come from other data.
    method.evaluate(list(population))
    if method.halloffame is not None:
        method.halloffame.update(population)
    current = method.start(population)
    if run is not None:
        restore_generators(method.generators, run._generator_states)
        return copy.deepcopy(run._climb), current
    climb = Climb()
    climb.begin(method, current, len(population))
    return climb, current


def _resumed(run: Run, example: Any, method: ToolboxMethod) -> list[SemanticTree]:
    if not isinstance(run, Run):
        raise TypeError(f"resume takes gs.load of a checkpoint of {method.name}, not {run!r}.")
    if not isinstance(example, SemanticTree):
        raise TypeError("Resuming needs a population of SemanticTree individuals.")
    if bool(run._climb.populations) != isinstance(method, PopulationMethod):
        maker = "eaSemantic" if run._climb.populations else "a climber"
        raise ValueError(f"The checkpoint was made by {maker}, and {method.name} cannot resume it.")
    current = copy.deepcopy(example)
    SemanticTree.__init__(current, run.individual)
    if _fingerprint(current, method) != run._fingerprint:
        raise ValueError(
            "The checkpoint was made on other data, or under another loss, than this toolbox's "
            "space holds."
        )
    return [remade(current, root) for root in run._climb.members(run.gen)]


def slm(
    space: Space,
    ngen: int = 1000,
    ls: Step = 1.0,
    sample_size: int = 100,
    stop: Any = None,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = False,
    callback: Any = None,
    resume: Run | None = None,
    rng: Rng = None,
    hidden_layers: int = 1,
) -> tuple[list[SemanticTree], Any]:
    """The Semantic Learning Machine: `sshc` over networks. Return `([network], logbook)`.

    It starts from the best of `sample_size` one-neuron networks, and each move adds a neuron
    `ls * tanh(w · x)`. The result predicts `np.tanh(X @ network.weights.T) @ network.steps`.

    :param ls: The learning step: a number, a function that returns one, or "optimal".
    :param hidden_layers: With more, a move adds a neuron to each; see `network.layers`.
    """
    if not isinstance(space, Space):
        raise TypeError(f"space must be a SemanticSpace, not a {type(space).__name__}.")
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evalLoss, space=space)
    neurons: Any = {"ls": ls, "bias": False, "rng": rng, "hidden_layers": hidden_layers}
    toolbox.register("neighbors", sampleNeurons, space=space, **neurons)
    first = first_network(check_sample_size("sample_size", sample_size), space, **neurons)
    first.fitness = FitnessMin()
    options = (stop, stats, halloffame, verbose, callback, resume)
    # The winner stands for each network that it beat, so that generation 0 counts them all.
    return sshc([first] * sample_size, toolbox, ngen, sample_size, *options)

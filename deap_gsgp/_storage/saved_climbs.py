"""Climbs, and the individuals and checkpoints of the toolbox, to and from their saved form."""

import math
from types import NoneType
from typing import Any

from .._climb.loop import Climb
from .._core.primitives import OPCODES, PRIMITIVES
from .._gsgp.individual import FitnessMin, SemanticTree, new_individual
from .._gsgp.labels import LabelCodes
from .._gsgp.rules import check_saved_rules
from .._gsgp.runs import Run
from .._gsgp.vocabulary import RULES, Vocabulary
from .nodes import NodeReader, NodeWriter
from .saved_structures import write_sum
from .schema import SavedClimb, SavedIndividual, SavedRun, require

# JSON has no NaN or infinity. Each field has just one of them, so null is enough.
_NULL_MEANS = {"error": math.inf, "deviation": math.inf, "tie": math.nan, "edv": math.nan}


def write_climb(climb: Climb, nodes: NodeWriter) -> SavedClimb:
    stages = [nodes.add(stage) for stage in climb.stages[: len(climb.records)]]
    kept = [(gen, nodes.add(climb.members(gen))) for gen in climb.populations if gen <= climb.gen]
    ending, structure = (climb.stop_reason, climb.stopped_by), climb.structure
    saved = structure and write_sum(structure, nodes)
    return SavedClimb(stages, climb.records, *ending, kept or None, saved)


def _read_record(record: dict[str, Any], gen: int) -> dict[str, Any]:
    nevals = record.get("nevals")
    counted = type(record.get("gen")) is int and type(nevals) is int and 0 <= nevals < 2**53
    require(counted and record["gen"] == gen, f"the log has no generation {gen}")
    nulls = _NULL_MEANS | ({"holdout_error": math.inf} if "holdout_error" in record else {})
    for name, null in nulls.items():
        # JavaScript writes 1.0 as 1.
        is_number = type(record.get(name, "")) in (float, int, NoneType)
        require(is_number, f"generation {gen} has no {name}")
        record[name] = null if record[name] is None else float(record[name])
    return record


def read_climb(saved: SavedClimb, nodes: NodeReader, n_inputs: int, n_outputs: int) -> Climb:
    require(len(saved.stages) in (0, len(saved.records)), "a climb's stages do not match its log")
    require(all(len(stage) == n_outputs for stage in saved.stages), "a stage lacks its formulas")
    stages = [nodes.take(stage, n_inputs) for stage in saved.stages]
    records = [_read_record(record, gen) for gen, record in enumerate(saved.records)]
    climb = Climb(stages, records, saved.stop_reason, saved.stopped_by)
    if saved.populations is not None:
        climb.populations = {gen: nodes.take(own, n_inputs) for gen, own in saved.populations}
        require(max(climb.populations, default=None) == climb.gen, "its population is out of date")
    return climb


def write_individual(obj: SemanticTree | Run, nodes: NodeWriter) -> SavedIndividual:
    individual, run = obj, None
    if isinstance(obj, Run):
        individual = obj.individual
        run = SavedRun(write_climb(obj._climb, nodes), obj._fingerprint, obj._generator_states)
    assert isinstance(individual, SemanticTree)
    (root,), vocabulary = nodes.add([individual._root]), individual._vocabulary
    spellings = {PRIMITIVES[op].name: name for op, name in vocabulary.spellings.items()}
    names = list(individual._names) if individual._names else None
    labels = vocabulary.labels.known if vocabulary.labels else None
    kind: Any = vocabulary.domain, list(vocabulary.truths), labels
    return SavedIndividual(list(vocabulary.arguments), names, spellings, root, run, *kind)


def read_individual(saved: SavedIndividual, nodes: NodeReader) -> SemanticTree | Run:
    n_inputs, names = len(saved.arguments), saved.names or saved.arguments
    require(
        len(set(saved.arguments)) == len(set(names)) == len(names) == n_inputs,
        "the inputs' names do not match",
    )
    require(saved.spellings.keys() <= OPCODES.keys(), "it spells an unknown primitive")
    # str(individual) goes to gp.compile, which evaluates it, so it must hold nothing but names.
    given = enumerate(saved.arguments)
    plain = [word if word.isidentifier() else f"ARG{place}" for place, word in given]
    spellings = {OPCODES[x]: word for x, word in saved.spellings.items() if word.isidentifier()}
    require(all(place < n_inputs for place in saved.truths), "a Boolean input is out of range")
    require(len(saved.labels or ()) == (n_inputs + 1) * (saved.domain == RULES), "it lacks labels")
    labels = LabelCodes(saved.labels) if saved.labels else None
    vocabulary = Vocabulary(tuple(plain), spellings, saved.domain, saved.truths, labels)
    has_names = saved.names or plain != saved.arguments
    (root,) = nodes.take([saved.root], n_inputs)
    if labels:
        check_saved_rules(nodes.nodes, labels)
    individual = new_individual(root, vocabulary, tuple(names) if has_names else None)
    individual.fitness = FitnessMin()
    if saved.run is None:
        return individual
    climb = read_climb(saved.run.climb, nodes, n_inputs, 1)
    require(climb.stages[-1:] == [(root,)], "the log does not end at the model")
    return Run(individual, climb, saved.run.fingerprint, saved.run.generators)

"""Kill runs with SIGKILL at random moments, and resume each from its checkpoint.

Usage: python tests/stress_kills.py COUNT [SEED]
"""

import itertools
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from fitting import CLASSIFIERS, REGRESSORS, problem, quick, run_toolbox

import deap_gsgp as gs

KINDS = ["neighbors", "slm", *REGRESSORS, *CLASSIFIERS, "mutate"]


def run(kind, seed, callback=None, resume=None):
    """What a finished run must reproduce: its model, its log and its reason."""
    if isinstance(kind, str):
        (best,), log = run_toolbox(kind, 40, seed=seed, callback=callback, resume=resume)
        return best, pd.DataFrame(log).to_csv(), log.stop_reason
    max_iter = 4 if kind.__name__.startswith("Semantic") else 40
    estimator = resume or quick(kind, max_iter=max_iter, random_state=seed)
    estimator.fit(*problem(kind, classes=2 + seed % 2), callback=callback)
    return estimator.model_, estimator.history_.to_csv(), estimator.stop_reason_


def doomed(kind, seed, path, count, pipe):
    """Report after `count` checkpoints and carry on, but never write the last one."""
    calls = itertools.count(1)

    def report(neighborhood):
        done = next(calls)
        if done == count[0]:
            pipe.send(done)
        if done == count[1] - 1:
            signal.pause()

    run(kind, seed, [gs.Checkpoint(path, every=1), report])


def kill_and_resume(kind, rng, path):
    """Whether the resumed run is the unbroken one, and how far the killed one had come."""
    seed, whole, rest = rng.randrange(10**6), [], []
    expected = run(kind, seed, whole.append)
    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe()
    count = rng.randrange(1, len(whole) - 5), len(whole)
    victim = forking.Process(target=doomed, args=(kind, seed, path, count, theirs))
    victim.start()
    theirs.close()
    try:
        ours.recv()
        time.sleep(rng.uniform(0, 0.01))  # into a later sample, or into the writing of a file
    finally:
        victim.kill()
        victim.join()
    resumed = run(kind, seed, rest.append, gs.load(path))
    is_sound = victim.exitcode == -signal.SIGKILL and 0 < len(rest) < len(whole)
    return is_sound and resumed == expected, f"{len(whole) - len(rest)} of {len(whole)}"


def main(count, seed=0):
    rng, passed = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as folder:
        for number, kind in zip(range(count), itertools.cycle(KINDS)):
            is_same, progress = kill_and_resume(kind, rng, Path(folder, f"{number}.json"))
            name, verdict = getattr(kind, "__name__", kind), "same" if is_same else "DIFFERENT"
            print(f"{name}: killed after {progress} generations: {verdict}")
            passed += is_same
        torn = len(list(Path(folder).glob(".*.partial*")))
    print(f"{passed} of {count} runs resumed to the unbroken run's model ({torn} killed mid-save)")
    return passed != count


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""Whatever a release offered is still there: each name, argument, default and flag."""

import json
from pathlib import Path

import pytest
import surface

PINNED = [
    (path.stem, name, described)
    for path in sorted((Path(__file__).parent / "releases").glob("*.json"))
    for name, described in json.loads(path.read_text()).items()
]
NAMES = [entry for entry in PINNED if not entry[1].startswith("deap-gsgp")]
COMMANDS = [entry for entry in PINNED if entry[1].startswith("deap-gsgp")]


def breaks(released, present):
    """The ways in which a call that fitted the released parameters may no longer fit."""
    if released is None or present is None:
        return [] if released == present else ["a method and an attribute have changed places"]
    old, new = ({name: rest for name, *rest in each} for each in (released, present))
    faults = [f"{name} has gone or changed" for name in old if new.get(name) != old[name]]
    faults += [
        f"{name} is new and required" for name in new.keys() - old if "required" in new[name]
    ]
    by_position = [name for name, kind, _ in released if kind != "KEYWORD_ONLY"]
    if list(new)[: len(by_position)] != by_position:
        faults.append("the order has changed")
    return faults


@pytest.mark.parametrize(
    ("present", "count"),
    [
        (lambda a, b=1, *, c=2: None, 0),
        (lambda a, b=1, d=0, *, e=0, c=2: None, 0),
        (lambda a, b=2, *, c=2: None, 1),
        (lambda a, d=0, b=1, *, c=2: None, 1),
        (lambda a, b=1, *, c=2, e: None, 1),
        (lambda a, b=1: None, 1),
    ],
)
def test_a_break_is_told_from_an_addition(present, count):
    released = surface.parameters(lambda a, b=1, *, c=2: None)
    assert len(breaks(released, surface.parameters(present))) == count


def test_every_released_name_takes_its_released_arguments():
    present = surface.names()
    faults = {
        (release, name): breaks(described, present[name]) if name in present else ["gone"]
        for release, name, described in NAMES
    }
    assert len(faults) > 100
    assert {key: found for key, found in faults.items() if found} == {}


@pytest.mark.parametrize(("release", "name", "released"), COMMANDS, ids=[x[1] for x in COMMANDS])
def test_every_released_flag_is_kept(release, name, released):
    present = surface.flags()[name.removeprefix("deap-gsgp").strip()]
    kept = {
        flag: now | {"choices": [x for x in now["choices"] if x in released[flag]["choices"]]}
        for flag, now in present.items()
        if flag in released or now["required"]
    }
    assert kept == released

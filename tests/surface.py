"""Describe the public surface as plain data.

`python tests/surface.py > tests/releases/COMMIT.json`, run with a release on the path, pins it.
"""

import enum
import inspect
import json
import typing

import typer

import deap_gsgp as gs

PLAIN = (type(None), bool, int, float, str, tuple)


def parameters(function):
    """Each parameter's name, kind and default; a default that is no plain value shows its type."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:  # an exception class
        return []
    return [[each.name, each.kind.name, default_of(each)] for each in listed]


def default_of(parameter):
    value = parameter.default
    if value is parameter.empty:
        return "required"
    return repr(value) if isinstance(value, PLAIN) else type(value).__name__


def is_ours(kind):
    return kind.__module__.startswith("deap_gsgp")


def members(kind):
    """The public methods' parameters, and None for each other public attribute."""
    names = {name for base in filter(is_ours, kind.__mro__) for name in vars(base)}
    public = sorted(name for name in names if not name.startswith("_"))
    found = {name: inspect.getattr_static(kind, name) for name in public}
    return {name: parameters(x) if inspect.isfunction(x) else None for name, x in found.items()}


def names():
    described = {}
    for name in sorted(gs.__all__):
        thing = getattr(gs, name)
        described[name] = parameters(thing)
        if isinstance(thing, type):
            described |= {f"{name}.{member}": each for member, each in members(thing).items()}
    return described


def choices(hint):
    kinds = [kind for kind in typing.get_args(hint) or [hint] if isinstance(kind, enum.EnumType)]
    return [choice.value for kind in kinds for choice in kind]


def flags():
    from deap_gsgp.__main__ import app

    group = typer.main.get_command(app)
    return {
        name: {
            spelling: {
                "position": place if each.param_type_name == "argument" else None,
                "required": each.required,
                "is_flag": getattr(each, "is_flag", False),
                "repeats": each.multiple,
                "default": None if each.default is None else str(each.default),
                "choices": choices(typing.get_type_hints(command.callback)[each.name]),
            }
            for place, each in enumerate(command.params)
            for spelling in (each.opts if each.param_type_name == "option" else [each.name])
        }
        for name, command in {"": group, **group.commands}.items()
    }


if __name__ == "__main__":
    entries = {**names(), **{f"deap-gsgp {name}".strip(): each for name, each in flags().items()}}
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in entries.items())
    print("{\n" + ",\n".join(lines) + "\n}")

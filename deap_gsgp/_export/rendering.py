"""Jinja templates that lie beside the module that fills them."""

from functools import cache
from typing import Any

import jinja2


def render(package: str, template: str, /, **values: Any) -> str:
    return _environment(package).get_template(template).render(**values)


@cache  # it keeps the templates that it has compiled
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["repr"] = repr
    return environment

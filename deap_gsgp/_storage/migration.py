"""Bring a model file of an earlier format up to date, one version at a time.

Each step works on the plain JSON and states its own version's rules, so that no change to the
search can change what an old file predicts.
"""

import math
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np

from .._core.columns import Column
from .nodes import NodeReader, NodeWriter
from .saved_structures import write_formula, write_sum
from .schema import VERSION, NodeRows, require

Document = dict[str, Any]


@np.errstate(all="ignore")
def migrate(document: Document) -> Document:
    for step in [_from_version_1, _from_version_2][document["version"] - 1 :]:
        step(document)
    return document | {"version": VERSION}


def _from_version_1(document: Document) -> None:
    """Version 1 kept the search's votes and its working numbers in untyped notes."""
    model = document["model"]
    if model["kind"] == "individual":
        if model["run"] is not None:
            del model["run"]["climb"]["notes"]
        return
    for climb in model["climbs"]:
        del climb["notes"]
    notes, formulas, chosen = model.pop("notes"), model.pop("formulas"), model.pop("chosen")
    loss = "squared_error" if model["classes"] is None else "log_loss"
    model |= {"loss": loss, "ensemble": None, "front": [], "chosen": 0}
    if not notes:
        return
    count = len(model["climbs"])
    require(len(notes["votes"]) == count, "the search's notes are damaged")
    model["ensemble"] = {
        "roles": ["terms"] * (count - 2) + ["polynomial", "ridge"],
        "functions": notes.get("functions"),
        "bounds": notes["bounds"],
        "shares": _shares_of_version_1(model, notes["votes"], notes["sharpness"]),
    }
    if "errors" in notes:
        # The laws came first, then the constant, which is one number for each score.
        level = [type(document["nodes"][x[0]][0]) in (float, int) for x in formulas].index(True)
        origins = ["law"] * level + ["constant"] + ["climb"] * (len(formulas) - level - 1)
        members = zip(origins, formulas, notes["errors"], strict=True)
        front: dict[int | None, Any] = dict(enumerate(members))
        if notes["default"] is None:
            front[None] = "average", None, notes["mean_error"]
        else:
            least = front[notes["default"]][2]
            front = {place: member for place, member in front.items() if member[2] >= least}
        require(chosen in front, "the chosen formula is out of range")
        fields = "origin", "scores", "error"
        model["front"] = [dict(zip(fields, member, strict=True)) for member in front.values()]
        model["chosen"] = list(front).index(chosen)


def _shares_of_version_1(model: Document, votes: list[float], sharpness: float) -> list[Any]:
    logs = [climb["records"] for climb in model["climbs"][: model["counted"]] if climb["records"]]
    table = []
    for gen in range(max(map(len, logs), default=0)):
        records = [log[min(gen, len(log) - 1)] for log in logs]
        losses = [record["error"] + record.get("price", 0.0) for record in records]
        if model["classes"] is None:
            losses = [math.log(max(loss, 1e-300)) for loss in losses]
        odds = np.exp(sharpness * (min(losses) - np.array(losses)))
        shares = np.array(votes[: len(losses)]) * odds
        shares[shares < 0.2] = 0.0
        table.append((shares / shares.sum()).tolist())
    return table


def _from_version_2(document: Document) -> None:
    """Version 2 had no structures, took the label x1 for a place, and kept idle settings."""
    model = document["model"]
    if model["kind"] != "estimator":
        return
    is_placed = all(x["name"] == f"x{at}" for at, x in enumerate(model["columns"]))
    for column in model["columns"]:
        column["is_named"] = bool(model["named_columns"]) or not is_placed
    settings = model["settings"] = dict(model["settings"])
    for name, loss in (("quantile", "quantile"), ("power", "tweedie")):
        if settings.get("loss") != loss:
            settings.pop(name, None)
    if settings.get("loss") == "squared_error":
        del settings["loss"]
    _add_structures(document, NodeReader(msgspec.convert(document["nodes"], NodeRows), None))


def _add_structures(document: Document, reader: NodeReader) -> None:
    from . import old_formulas  # a toolbox run does not load the searches

    model, writer = document["model"], NodeWriter(document["nodes"], reader.nodes)
    columns, n_features = msgspec.convert(model["columns"], list[Column]), len(model["features"])
    require(model["ensemble"] or len(model["climbs"]) == 1, "it has several climbs but no ensemble")
    has_template = any(member["origin"] == "template" for member in model["front"])
    is_plain = model["name"].startswith("Semantic") and not has_template
    roles = model["ensemble"]["roles"] if model["ensemble"] else ["plain"] * is_plain
    roles[:] = ["splines" if role == "patches" else role for role in roles]
    for climb, role in zip(model["climbs"], roles, strict=False):
        if climb["stages"] and role in ("plain", "splines"):
            stage = reader.take(climb["stages"][-1], n_features + len(columns))
            if role == "plain":
                total = old_formulas.plain_sum(stage)
            else:
                total = old_formulas.basis_sum(stage, n_features, len(columns))
            climb["structure"] = write_sum(total, writer)
    for member, known in zip_longest(model["front"], model.get("uncertainties") or []):
        origin, covariance = member.pop("origin"), known and known["covariance"]
        is_plain = origin in ("plain", "law", "start", "template")
        member |= {"structure": None, "is_plain": is_plain, "is_average": origin == "average"}
        if known:
            known["residuals"] = known.pop("scatter")
        if is_plain or covariance:
            is_whole = len(member["scores"] or ()) == len(model["offsets"])
            require(is_whole, "a formula is absent or lacks an output")
            scores = reader.take(member["scores"], len(columns))
            is_literal = origin in ("plain", "template")
            formula = old_formulas.formula_of(scores, is_literal, covariance, columns)
            if origin == "climb":
                formula = old_formulas.climbed_formula(formula, covariance, columns)
            elif origin == "constant" and model["loss"] in ("poisson", "gamma", "tweedie"):
                formula = old_formulas.linked_constant(formula, covariance)
            member["scores"] = writer.add(formula.scores)
            member["structure"] = write_formula(formula)

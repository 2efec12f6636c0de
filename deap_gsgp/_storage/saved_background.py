"""What a model is explained against, to and from its saved form."""

from .._core.columns import read_places
from .._explain.measuring import components_of
from .._model.background import Background, Marginal
from .._select.state import FitState
from .nodes import NodeReader, NodeWriter
from .schema import SavedBackground, SavedMarginal, require


def write_background(state: FitState, nodes: NodeWriter) -> SavedBackground | None:
    """Only what the front needs, since a mean or a marginal tells of its column."""
    if (background := state.background) is None:
        return None
    components, columns = components_of(x.model for x in state.front), state.frame.columns
    needed = [node for node in components if node in background.means]
    marginals = [
        SavedMarginal(at, *x)
        for at, x in background.marginals.items()
        if columns[at].kind != "unused"
    ]
    means = [background.means[node] for node in needed]
    return SavedBackground(marginals, nodes.add(needed), means, background.is_tabular)


def read_background(saved: SavedBackground, state: FitState, nodes: NodeReader) -> Background:
    is_explained = state.front and all(member.structure for member in state.front)
    require(is_explained, "a background has no structure to explain")
    marginals, columns = {}, state.frame.columns
    for x in saved.marginals:
        is_whole = len(x.values) == len(x.shares) and abs(sum(x.shares) + x.missing - 1) < 1e-6
        require(is_whole and x.values == sorted(x.values), "a column's distribution is wrong")
        marginals[x.column] = Marginal(x.values, x.shares, x.missing, x.is_binned)
    require([*marginals] == read_places(columns), "a column lacks its distribution")
    require(len(saved.functions) == len(saved.means), "a function lacks its mean")
    means = dict(zip(nodes.take(saved.functions, len(columns)), saved.means, strict=True))
    return Background(marginals, means, saved.is_tabular)

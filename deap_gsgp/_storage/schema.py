"""The shape of a model file, which msgspec enforces while it decodes."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from .._core.columns import Column
from .._select.ensemble import Role

FORMAT = "deap_gsgp"
VERSION = 3

Index = Annotated[int, Meta(ge=0)]


class ModelFileError(ValueError):
    """The file is not a model that this version of deap_gsgp can load."""


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ModelFileError(fault)


class Header(Struct):
    format: str
    version: int


class Strict(Struct, forbid_unknown_fields=True):
    pass


class SavedField(Strict):
    zone: Annotated[str, Meta(min_length=1)] | None
    takes_missing: bool


class SavedCall(Strict, omit_defaults=True):
    """A user's function; a lookup, which has `values`; or the `field` of a date."""

    call: str
    arity: Annotated[int, Meta(ge=1, le=255)]
    values: Annotated[list[float], Meta(min_length=1)] | None = None
    field: SavedField | None = None


NodeRows = list[list[float | str | SavedCall]]


class SavedFactor(Strict, array_like=True):
    column: Annotated[int, Meta(ge=-1)]
    kind: str
    constants: Annotated[list[float], Meta(min_length=1)]
    fill: float | None
    inputs: list[Index]


class SavedSum(Strict, tag_field="kind", tag="sum"):
    factors: list[SavedFactor]
    #: Each term's score, and then its factors.
    terms: list[Annotated[list[Index], Meta(min_length=1)]]
    coefficients: list[float]
    link: tuple[float | None, float | None, bool]
    is_plain: bool
    baseline: "SavedBaseline | None" = None


class SavedBaseline(Strict):
    total: SavedSum
    multiplies: bool
    floor: float | None


class SavedFormula(Strict, tag_field="kind", tag="formula"):
    places: list[Annotated[list[Index], Meta(min_length=1)]]
    is_literal: bool
    names: list[str] | None
    groups: list[tuple[Index, list[float | None]]]


class SavedClimb(Strict):
    stages: list[list[Index]]
    records: list[dict[str, Any]]
    stop_reason: str | None
    stopped_by: str | None
    populations: list[tuple[Index, Annotated[list[Index], Meta(min_length=1)]]] | None = None
    structure: SavedSum | None = None


class SavedRun(Strict):
    climb: SavedClimb
    fingerprint: str
    generators: list[Any]


class SavedIndividual(Strict, tag_field="kind", tag="individual"):
    arguments: Annotated[list[str], Meta(min_length=1)]
    names: list[str] | None
    spellings: dict[str, str]
    root: Index
    run: SavedRun | None
    domain: Literal["real", "boolean", "rules"] = "real"
    #: The places of the Boolean inputs.
    truths: list[Index] = []
    #: For rules, those of each input and last those of the output.
    labels: list[Annotated[list[bool | int | float | str], Meta(min_length=1)]] | None = None


class Labels(Strict):
    type: Literal["text", "object", "bool", "integer", "float", "date"]
    values: Annotated[list[bool | int | float | str], Meta(min_length=2)]


class SavedEnsemble(Strict):
    roles: list[Role]
    functions: list[str] | None
    bounds: tuple[float, float] | None
    shares: list[list[Annotated[float, Meta(ge=0, le=1)]]]
    baseline: SavedBaseline | None = None


class SavedCovariance(Strict):
    root: list[list[float]]
    deviation: Annotated[float, Meta(ge=0)] | None
    confounded: list[Index]


class SavedResiduals(Strict):
    pattern: Index
    power: float
    size: Annotated[float, Meta(ge=0)]
    knots: Annotated[list[tuple[float, float]], Meta(min_length=1)]
    freedom: Annotated[float, Meta(gt=0)]
    least: float | None
    drift: Index | None = None
    events: list[Annotated[float, Meta(gt=0)]] = []


class SavedUncertainty(Strict):
    covariance: SavedCovariance | None
    residuals: SavedResiduals | None


class SavedMarginal(Strict):
    column: Index
    values: list[float]
    shares: list[Annotated[float, Meta(gt=0)]]
    missing: Annotated[float, Meta(ge=0)]
    is_binned: bool


class SavedBackground(Strict):
    marginals: list[SavedMarginal]
    functions: list[Index]
    means: list[float]
    is_tabular: bool


class SavedCandidate(Strict):
    scores: list[Index] | None
    error: Annotated[float, Meta(ge=0)]
    structure: SavedSum | SavedFormula | None
    is_plain: bool
    is_average: bool
    cost: float | None = None


class SavedEstimator(Strict, tag_field="kind", tag="estimator"):
    name: str
    settings: dict[str, Any]
    columns: Annotated[list[Column], Meta(min_length=1)]
    named_columns: bool
    classes: Labels | None
    features: Annotated[list[Index], Meta(min_length=1)]
    loss: str
    offsets: list[float]
    scale: float
    seed: Annotated[int, Meta(ge=0)]
    fingerprint: str
    climbs: Annotated[list[SavedClimb], Meta(min_length=1)]
    counted: Index
    ensemble: SavedEnsemble | None
    front: list[SavedCandidate]
    chosen: Index
    stop_reason: str
    metadata: dict[str, Any] | None
    loss_level: float | None = None
    uncertainties: list[SavedUncertainty] | None = None
    is_resumable: bool = True
    background: SavedBackground | None = None


class ModelFile(Strict):
    format: str
    version: int
    model: SavedIndividual | SavedEstimator
    nodes: NodeRows

# The whole public surface. lazy_loader reads this list at import.

from ._estimators.paper import SLMClassifier as SLMClassifier
from ._estimators.paper import SLMRegressor as SLMRegressor
from ._estimators.paper import SSHCClassifier as SSHCClassifier
from ._estimators.paper import SSHCRegressor as SSHCRegressor
from ._estimators.semantic import SemanticClassifier as SemanticClassifier
from ._estimators.semantic import SemanticRegressor as SemanticRegressor
from ._evolution.algorithms import slm as slm
from ._evolution.algorithms import sshc as sshc
from ._evolution.individual import SemanticTree as SemanticTree
from ._evolution.neighborhood import Neighborhood as Neighborhood
from ._evolution.operators import cxGeometric as cxGeometric
from ._evolution.operators import evalErrors as evalErrors
from ._evolution.operators import evalRMSE as evalRMSE
from ._evolution.operators import mutDeflate as mutDeflate
from ._evolution.operators import mutGeometric as mutGeometric
from ._evolution.psets import genHalfAndHalf as genHalfAndHalf
from ._evolution.psets import make_pset as make_pset
from ._evolution.samplers import sampleNeurons as sampleNeurons
from ._evolution.samplers import sampleTrees as sampleTrees
from ._evolution.space import SemanticSpace as SemanticSpace
from ._evolution.stopping import EDV as EDV
from ._evolution.stopping import TIE as TIE
from ._evolution.stopping import Patience as Patience
from ._evolution.stopping import TargetError as TargetError
from ._evolution.stopping import TimeLimit as TimeLimit
from ._evolution.stopping import ValidationStop as ValidationStop
from ._export.c_code import to_c as to_c
from ._export.excel import to_excel as to_excel
from ._export.formula import simplify as simplify
from ._export.formula import to_sympy as to_sympy
from ._export.latex import to_latex as to_latex
from ._export.python_code import to_python as to_python
from ._search.sampler import Stagnation as Stagnation
from ._search.sampler import sampleTerms as sampleTerms
from ._tools.datasets import list_datasets as list_datasets
from ._tools.datasets import load_dataset as load_dataset
from ._tools.experiments.runner import run_experiment as run_experiment
from ._tools.experiments.statistics import compare_estimators as compare_estimators
from ._tools.experiments.statistics import summarize_experiment as summarize_experiment
from ._tools.plots import plot_front as plot_front
from ._tools.plots import plot_history as plot_history
from ._tools.plots import plot_predictions as plot_predictions
from ._tools.shorten import shorten as shorten
from ._tools.storage.checkpoint import Checkpoint as Checkpoint
from ._tools.storage.files import load as load
from ._tools.storage.files import save as save
from ._tools.storage.schema import ModelFileError as ModelFileError
from ._tools.tables import TableError as TableError
from ._tools.tables import read_table as read_table

__version__: str
__all__: list[str]

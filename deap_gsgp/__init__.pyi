# The whole public surface. lazy_loader reads this list at import.

from ._climb.neighborhood import Neighborhood as Neighborhood
from ._climb.stopping import EDV as EDV
from ._climb.stopping import TIE as TIE
from ._climb.stopping import Patience as Patience
from ._climb.stopping import TargetError as TargetError
from ._climb.stopping import TimeLimit as TimeLimit
from ._climb.stopping import ValidationStop as ValidationStop
from ._deap.algorithms import slm as slm
from ._deap.algorithms import sshc as sshc
from ._deap.individual import SemanticTree as SemanticTree
from ._deap.operators import cxGeometric as cxGeometric
from ._deap.operators import evalErrors as evalErrors
from ._deap.operators import evalRMSE as evalRMSE
from ._deap.operators import mutDeflate as mutDeflate
from ._deap.operators import mutGeometric as mutGeometric
from ._deap.psets import genHalfAndHalf as genHalfAndHalf
from ._deap.psets import make_pset as make_pset
from ._deap.samplers import sampleNeurons as sampleNeurons
from ._deap.samplers import sampleTrees as sampleTrees
from ._deap.space import SemanticSpace as SemanticSpace
from ._experiments.datasets import list_datasets as list_datasets
from ._experiments.datasets import load_dataset as load_dataset
from ._experiments.runner import run_experiment as run_experiment
from ._experiments.statistics import compare_estimators as compare_estimators
from ._experiments.statistics import summarize_experiment as summarize_experiment
from ._export.excel import to_excel as to_excel
from ._export.formula import simplify as simplify
from ._export.formula import to_sympy as to_sympy
from ._export.latex import to_latex as to_latex
from ._export.programs import to_c as to_c
from ._export.programs import to_python as to_python
from ._export.views import shorten as shorten
from ._report.plots import plot_front as plot_front
from ._report.plots import plot_history as plot_history
from ._report.plots import plot_predictions as plot_predictions
from ._search.term_sampler import Stagnation as Stagnation
from ._search.term_sampler import sampleTerms as sampleTerms
from ._sklearn.paper import SLMClassifier as SLMClassifier
from ._sklearn.paper import SLMRegressor as SLMRegressor
from ._sklearn.paper import SSHCClassifier as SSHCClassifier
from ._sklearn.paper import SSHCRegressor as SSHCRegressor
from ._sklearn.semantic import SemanticClassifier as SemanticClassifier
from ._sklearn.semantic import SemanticRegressor as SemanticRegressor
from ._storage.checkpoint import Checkpoint as Checkpoint
from ._storage.model_file import load as load
from ._storage.model_file import save as save
from ._storage.schema import ModelFileError as ModelFileError
from ._tables import TableError as TableError
from ._tables import read_table as read_table

__version__: str
__all__: list[str]

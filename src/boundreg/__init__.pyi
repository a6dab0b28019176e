from . import datasets as datasets
from . import distributions as distributions
from . import plots as plots
from . import priors as priors
from .analysis.comparison.ranking import compare as compare
from .analysis.comparison.ratio_test import likelihood_ratio_test as likelihood_ratio_test
from .batch import fit_many as fit_many
from .errors import ConvergenceError as ConvergenceError
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import FitWarning as FitWarning
from .errors import InputError as InputError
from .families.base import Family as Family
from .families.custom import define_family as define_family
from .io.tables import read_table as read_table
from .loading import load as load
from .priors import Beta as Beta
from .priors import Cauchy as Cauchy
from .priors import HierarchicalT as HierarchicalT
from .priors import InverseGamma as InverseGamma
from .priors import Laplace as Laplace
from .priors import Logistic as Logistic
from .priors import Normal as Normal
from .priors import StudentT as StudentT
from .priors import Uniform as Uniform
from .regression import fit as fit
from .result import Fit as Fit

__version__: str

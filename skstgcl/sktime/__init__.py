"""Adapters between sktime and scikit-learn, one for each direction."""

from skstgcl.sktime._detector import SktimeDetector
from skstgcl.sktime._transformer import SktimeTransformer

__all__ = ["SktimeDetector", "SktimeTransformer"]

# Pickles name a class by its module, which must stay valid when inner modules are renamed.
SktimeDetector.__module__ = SktimeTransformer.__module__ = __name__

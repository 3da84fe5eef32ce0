from .evaluation import evaluate as evaluate
from .exporting import export as export
from .scoring import score as score

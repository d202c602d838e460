"""Random sequences."""

from ..catalog import case
from ..trial import Trial

ID = "model.state_machine"


@case(ID, "Any sequence of calls leaves the plugin in the state of a simple model of a filesystem.")
def state_machine(t: Trial) -> None:
    from ..model import compare_with_model  # Hypothesis is slow to import.

    compare_with_model(t)

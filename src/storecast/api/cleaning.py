"""The repair of one panel."""

from storecast.api.inputs import in_scope
from storecast.api.options import CleanOptions
from storecast.cleaning.faults import find_faults
from storecast.cleaning.repair import repair
from storecast.core.closures import with_closures
from storecast.core.panel import Panel
from storecast.results.cleaned import CleanResult, Detected


def cleaned(panel: Panel, run: CleanOptions) -> CleanResult:
    panel = in_scope(panel, run)
    marked = with_closures(panel, 1)[0]
    faults = find_faults(marked, run.cleaning())
    return CleanResult(marked, repair(marked, faults), Detected(panel, faults.detected), panel.notes + faults.notes)

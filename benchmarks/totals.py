import storecast as sc
from benchmarks.tasks import load_tasks
from benchmarks.track import table

TOTALS = {"walmart": (4, ["all", "store_type", "store", "dept"]), "rossmann": (12, ["all", "store_type", "assortment"])}


def race(track):
    """Backtests of every level: how often p10..p90 holds, and the WAPE of each way to get the totals."""
    tasks, rows = load_tasks(track), []
    for name, (windows, totals) in TOTALS.items():
        runs = [{}, {"per": "month"}, {"per": "horizon"}, {"reconcile": "mint"}, {"models": "top-down"}]
        usual = {"models": "structural", "horizon": tasks[name].horizon, "windows": windows, "totals": totals}
        scores = [sc.backtest(tasks[name].panel, **usual | run).summary() for run in runs]
        for level in [*totals, "series"]:
            found = [each.filter(level=level).row(0, named=True) for each in scores]
            covered = (f"{each['coverage']:.0%}" for each in found[:3])
            rows.append([name, level, *covered, *(f"{found[i]['wape']:.4f}" for i in (0, 3, 4))])
    table(["data", "level", "covered by date", "by month", "over the horizon", "bottom-up", "MinT", "`top-down`"], rows)

import storecast as sc
from benchmarks.tasks import load_tasks
from benchmarks.track import table

MODELS = {"deepar": "`deepar`", "top-down": "`top-down`", "auto": "`auto`", "seasonal-naive": "last year's values"}


def race(track):
    """walmart, 16 weeks ahead from 5 cutoffs: `backtest`, and then `compare` on its predictions."""
    panel = load_tasks(track)["walmart"].panel
    backtest = sc.backtest(panel, list(MODELS), 16, windows=5)
    predictions, by_cutoff = backtest.predictions.to_polars(), backtest.to_polars()
    scores = {row["forecast"]: row for row in sc.compare(panel, predictions).to_polars().iter_rows(named=True)}
    rows = []
    for model, name in MODELS.items():
        pair = sc.compare(panel, [predictions.filter(model=each) for each in (model, "seasonal-naive")]).to_polars()
        figures = (f"{scores[model][score]:.1%}" for score in ("wape", "local_wape", "share_won"))
        rows.append([name, *figures, "" if model == "seasonal-naive" else f"{pair['share_won'][0]:.1%}"])
    table(["forecast", "global WAPE", "local WAPE", "series won", "won against last year's values"], rows)
    print()
    cutoffs = by_cutoff["cutoff"].unique().sort()
    rows = [
        [name, *(f"{each:.1%}" for each in by_cutoff.filter(model=model)["wape"])] for model, name in MODELS.items()
    ]
    table(["WAPE of the median, from", *cutoffs], rows)

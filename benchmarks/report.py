from benchmarks.track import table

MODELS = ("auto", "structural")


def race(track):
    """The simulated chain of 51,000 series, on two threads: the forecast, from Parquet to Parquet, then its report."""
    laps = [track.ours("report.py", track.chain("chain-1049.parquet", "--stores", 1049), model) for model in MODELS]
    rows = [[model, *lap.output.split()] for model, lap in zip(MODELS, laps, strict=True)]
    table(["model", "forecast, seconds", "report, seconds", "report, MB"], rows)

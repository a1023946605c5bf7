from benchmarks.track import STORECAST, table

READ = ("--keys", "store,department", "--attributes", "country,universe")
DECILES = ",".join(f"0.{tenth}" for tenth in range(1, 10))


def race(track):
    """The chain of 51,000 series, from Parquet to Parquet with nine quantiles."""
    path = track.chain("chain-1049.parquet", "--stores", 1049)
    job = STORECAST, "forecast", path, *READ, "--quantiles", DECILES, "--out", "out.parquet"
    theirs = track.peer("mlforecast_chain.py", track.data, path, threads=1)
    laps = [("mlforecast", 1, theirs), *(("auto", n, track.run(*job, "--threads", n, threads=n)) for n in (1, 2))]
    rows = [
        [name, n, f"{lap.seconds:.1f}", f"{lap.seconds / theirs.seconds:.3f}", f"{lap.gigabytes:.1f}"]
        for name, n, lap in laps
    ]
    table(["model", "threads", "seconds", "over mlforecast's", "peak GB"], rows)

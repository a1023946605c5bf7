from benchmarks.track import STORECAST, table

READ = ("--keys", "store,department", "--attributes", "country,universe")
DECILES = ",".join(f"0.{tenth}" for tenth in range(1, 10))


def race(track):
    """The chain of 51,000 series, from Parquet to Parquet with nine quantiles, on one thread each."""
    path = track.chain("chain-1049.parquet", "--stores", 1049)
    job = STORECAST, "forecast", path, *READ, "--quantiles", DECILES, "--out", "out.parquet"
    theirs = track.peer("mlforecast_chain.py", track.data, path, threads=1)
    laps = [("mlforecast", theirs), ("auto", track.run(*job, "--threads", 1, threads=1))]
    rows = [
        [name, f"{lap.seconds:.1f}", f"{lap.seconds / theirs.seconds:.3f}", f"{lap.gigabytes:.1f}"]
        for name, lap in laps
    ]
    table(["model", "seconds", "over mlforecast's", "peak GB"], rows)

from datetime import date, timedelta

import polars as pl

import storecast as sc
from benchmarks.track import table

REPLAYS = {  # the first cutoff, the runs after it, and the dates in each
    "walmart, over Christmas": ("walmart", date(2011, 10, 7), 30, 1),
    "walmart, its last weeks": ("walmart", date(2012, 3, 30), 30, 1),
    "rossmann, weekly": ("rossmann", date(2014, 10, 24), 30, 7),
    "pasta, weekly": ("pasta", date(2018, 4, 7), 30, 7),
    "fuel_us": ("fuel_us", date(2024, 6, 7), 30, 1),
    "fuel_brazil": ("fuel_brazil", date(2022, 8, 1), 24, 1),
    "carparts": ("carparts", date(2001, 1, 1), 12, 1),
}
DATE, LOCKED, WEEKS = pl.col("date"), date(2012, 6, 1), 4
UNDERTRAINED = {
    "lstm": 'model = "lstm"\nset = "epochs=1,learning_rate=0.00001"\n',
    "deepar": 'model = "deepar"\nset = "epochs=1,learning_rate=0.5"\n',
}


def read(track, name):
    return pl.read_parquet(track.data / "data" / f"{name}.parquet")


def replay(track, folder, sales, cutoff, runs, stride=1, **options):
    """The workspace and its status, after each run."""
    later = sales.filter(cutoff < DATE)["date"].unique().sort()
    workspace = sc.Workspace.init(track.scratch / folder, sales.filter(cutoff >= DATE), **options)
    yield workspace, workspace.run()
    for number in range(runs):
        workspace.add(sales.filter(DATE.is_between(later[number * stride], later[(number + 1) * stride - 1])))
        yield workspace, workspace.run()


def quiet_replays(track):
    for title, (name, *when) in REPLAYS.items():
        sales = read(track, name)
        plans = {"open": "open", "influencers": "promo", "future": sales.drop("sales")} if "open" in sales else {}
        statuses = [status for _, status in replay(track, title, sales, *when, **plans)]
        alerts = [f"{status.latest.cutoff} {alert.subject}" for status in statuses for alert in status.alerts]
        figures = sorted(status.latest.historical_wape for status in statuses)
        held = sum(status.held for status in statuses)
        yield [title, len(statuses), f"{figures[0]:.0%} to {figures[-1]:.0%}", held, len(alerts), ", ".join(alerts)]


def lockdowns(track):
    sales, last = read(track, "walmart"), LOCKED + timedelta(weeks=WEEKS - 1)
    clean = list(replay(track, "untouched", sales, LOCKED - timedelta(weeks=1), WEEKS))[-1][0].export().forecast.mean
    for label, values, share in (("store_type", ["B"], 0.05), ("store_type", ["C"], 0.4), ("store", [3, 17, 30], 0.2)):
        hit = pl.col(label).cast(str).is_in([*map(str, values)]) & DATE.is_between(LOCKED, last)
        planted = sales.with_columns(sales=pl.col("sales") * pl.when(hit).then(share).otherwise(1))
        runs = list(replay(track, f"{label}{share}", planted, LOCKED - timedelta(weeks=1), WEEKS, trials=0))
        workspace = runs[-1][0]
        named = [" and ".join(alert.subject for alert in status.alerts) or "none" for _, status in runs[1:]]
        before = workspace.export(runs[-1][1].latest.id).forecast
        workspace.add(disruptions=pl.DataFrame({label: values}).with_columns(start=LOCKED, end=last))
        alerts, after = len(workspace.run().alerts), workspace.export().forecast
        rows = after.labels.matching({label: values})
        levels = (f"{each.mean[rows].sum() / clean[rows].sum():.1%}" for each in (before, after))
        yield [f"{label} {', '.join(map(str, values))}, at {share:.0%}", "; ".join(named), *levels, alerts]


def undertrained(track):
    sales = read(track, "walmart")
    for name, settings in UNDERTRAINED.items():
        workspace, _ = next(replay(track, name, sales, LOCKED, 0, trials=2))
        with (workspace.store.folder / "storecast.toml").open("a") as file:
            file.write(settings)
        status = workspace.run()
        runs = status.runs.rows_by_key("run", named=True, unique=True)
        figures = (
            f"{runs[run]['historical_wape']:.0%}, {runs[run]['state']}" if run in runs else "" for run in (1, 2, 3)
        )
        yield [settings.split('"')[1] + " " + settings.split('"')[3], f"{runs[2]['wape_limit']:.0%}", *figures]


def race(track):
    """Replays of the weekly routine with default settings: as the sales were, and with troubles planted in walmart."""
    table(["replay", "runs", "historical WAPE", "held", "alerts", "which"], quiet_replays(track))
    print()
    header = [
        "four weeks of lockdown",
        "alerts in each week",
        "its forecast over the untouched",
        "once declared",
        "alerts",
    ]
    table(header, lockdowns(track))
    print()
    table(["undertrained", "limit", "the run before", "its run", "the challenger's"], undertrained(track))

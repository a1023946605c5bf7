"""The facts of a series or of a group, in plain words and the user's own column names."""

from collections.abc import Iterator
from math import floor, log10

import numpy as np

from storecast.core.account import FLUCTUATION, OTHER, PERIODIC, RESIDUAL, TREND, Entry
from storecast.core.arrays import Floats
from storecast.core.notes import counted, figure
from storecast.core.panel import Panel
from storecast.explanation.facts import Facts, growth_span

P90 = 1.2816
NOTICEABLE, ERRATIC, VAST = 0.02, 0.7, 9
MOST_GAINS, MOST_HOLIDAYS = 6, 2
WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
ORDINALS = ("first", "second", "third", "fourth")


def sentences(facts: Facts, panel: Panel, horizon: int) -> list[str]:
    """`facts` have no axis of series. Of the panel, only the calendar and the names are used."""
    step = panel.calendar.step
    lines = [_ahead(facts["ahead",], counted(horizon, step) if horizon > 1 else step)]
    silence, series = map(round, facts["silence",])
    if series == 1 and 2 < silence < panel.periods:
        lines.append(f"Nothing has been reported for the last {_lasting(silence, step)}.")
    lines += _trend(facts[TREND,], panel, horizon)
    for (kind, *names), values in facts.items():
        lines += _cycle(names[0], names[1], values, step) if kind == "cycle" else ()
    lines += [*_holidays(facts, step), *_gains(facts)]
    if NOTICEABLE <= abs(share := _ratio(*facts[FLUCTUATION,])) < 1:
        ran, effect = ("high", "raises") if share > 0 else ("low", "lowers")
        lines.append(f"The last sales ran {ran}, which {effect} the start of the forecast by {_percent(abs(share))}.")
    if (share := _ratio(*facts[OTHER,])) >= NOTICEABLE:
        by = f"by {_percent(share)}" if share < 1 else "widely"
        lines.append(f"The forecast departs {by} from these components, and the difference is listed as other.")
    outliers, disrupted = map(round, facts["set aside",])
    if aside := [counted(*each) for each in ((outliers, "outlier"), (disrupted, f"disrupted {step}")) if each[0]]:
        lines.append(f"{' and '.join(aside)} {'was' if outliers + disrupted == 1 else 'were'} set aside.")
    if (share := _ratio(*facts[RESIDUAL,])) > ERRATIC:
        lines.append(f"The sales of any one {step} are mostly chance: only sums over longer can be foreseen.")
    elif share:
        lines.append(f"In the past, all this has left {_percent(share)} of the sales unexplained.")
    return lines


def expected_error(board: tuple[Entry, ...]) -> list[str]:
    measures = {"mape": "MAPE", "scaled": "the mean error over the mean sales"}
    return [
        f"It won against {counted(len(board) - 1, 'other model')}. " * (len(board) > 1)
        + f"The expected error is {_percent(entry.error)} ({measures[entry.measure]})."
        for entry in board
        if entry.chosen and np.isfinite(entry.error)
    ]


def _ahead(sums: Floats, span: str) -> str:
    total, comparable, before = sums
    line = f"The forecast for the next {span} is {figure(total)}"
    if before <= 0 or comparable < total / 2:
        return line + "."
    change = comparable / before - 1
    like = ", like for like" * bool(comparable < 0.995 * total)
    return f"{line}, {_off(change) if abs(change) >= 0.005 else 'level with'} the same time last year{like}."


def _trend(levels: Floats, panel: Panel, horizon: int) -> list[str]:
    then, now, first, last = levels
    if then <= 0 or now <= 0 or first <= 0:
        return []
    target = panel.source.target[0] if len(panel.source.target) == 1 else "sales"
    subject, s = "Sales" if target == "sales" else target, "" if target.lower().endswith("s") else "s"
    year = panel.calendar.periods_a_year
    span, change = growth_span(panel.periods, year), now / then - 1
    whole_year = span == round(year)
    ago = "a year" if whole_year else _lasting(span, panel.calendar.step)
    if panel.periods < 6 or now > VAST * then:
        return []
    if abs(change) < 0.01:
        return [f"{subject} {'has' if s else 'have'} held level for {ago}."]
    goes_on = (last / first - 1) / max(horizon - 1, 1) / (change / span) > 0.25
    if goes_on and whole_year:
        return [f"{subject} {'grow' if change > 0 else 'fall'}{s} about {_percent(abs(change))} a year."]
    outlook = f"{'carries' if goes_on else 'does not carry'} that {'rise' if change > 0 else 'fall'} on"
    return [f"The level of {target} is {_off(change)} that of {ago} ago, and the forecast {outlook}."]


def _cycle(name: str, unit: str, values: Floats, step: str) -> list[str]:
    places = np.flatnonzero(values[1] > 0)
    if len(places) < 2 or (factors := values[0, places] / values[1, places]).mean() <= 0:
        return []
    shares = factors / factors.mean() - 1
    high, low = int(shares.argmax()), int(shares.argmin())
    if shares[high] - shares[low] < 2 * NOTICEABLE:
        return []
    above, below = _percent(shares[high]), _percent(-shares[low])
    if name.startswith(PERIODIC):
        return [f"A pattern repeats every {counted(values.shape[1], step)}, from {below} below to {above} above usual."]
    peak, trough = (_place(name, unit, int(places[each]), step) for each in (high, low))
    verb, unit = "are" if name == "week" else "is", step if name == "month" and step == "week" else unit
    return [f"{peak[0].upper()}{peak[1:]} {verb} {above} above the average {unit}, and {trough} {below} below it."]


def _place(cycle: str, unit: str, place: int, step: str) -> str:
    if cycle == "day":
        return f"{place}:00 to {place + 1}:00"
    if cycle == "week":
        return WEEKDAYS[place]
    if cycle == "month":
        return f"{'the week around ' * (step == 'week')}day {place + 1} of the month"
    return MONTHS[place] if (cycle, unit) == ("year", "month") else f"the {ORDINALS[place]} {unit} of the {cycle}"


def _holidays(facts: Facts, step: str) -> Iterator[str]:
    """Not those on which most of the series are closed, nor a day off in lieu."""
    days = {key[1]: values for key, values in facts.items() if key[0] == "holiday" and "observed" not in key[1]}
    shares = {name: _ratio(added, trend) for name, (added, trend, closed) in days.items() if trend > closed}
    for name in sorted(shares, key=lambda name: -abs(shares[name]))[:MOST_HOLIDAYS]:
        if abs(shares[name]) >= 4 * NOTICEABLE:
            yield f"{name} {_moves(shares[name])}{'' if step in ('hour', 'day') else f' in its {step}'}."


def _gains(facts: Facts) -> Iterator[str]:
    gains = {key: values / values[3] for key, values in facts.items() if key[0] in ("flag", "number") and values[3] > 0}
    for kind, name, category in sorted(gains, key=lambda key: -abs(gains[key][0]))[:MOST_GAINS]:
        share, doubt, move, _ = gains[kind, name, category]
        subject = f"{name} = {category}" if category else name
        if kind == "number" and move > 0:
            rise = _round_step(move)
            subject, share, doubt = f"A rise of {rise:,g} in {name}", share * rise / move, doubt * rise / move
        low, high = share - P90 * doubt, share + P90 * doubt
        if low * high <= 0:
            yield f"{subject} has no clear effect{f' ({_range(low, high, True)})' * bool(doubt < 0.5)}."
        elif not -1 < share < VAST:
            yield f"{subject} {'accounts for' if share > 0 else 'takes away'} nearly all of the sales."
        else:
            ends = sorted([abs(max(low, -1)), abs(high)])
            yield f"{subject} {_moves(share)} ({_range(ends[0], ends[1], False)})."


def _range(low: float, high: float, signed: bool) -> str:
    digits = int(round(100 * low) in (0, round(100 * high)) or round(100 * high) == 0)
    return " to ".join(f"{each:{'+' * signed},.{digits}%}" for each in (low, high))


def _lasting(periods: int, step: str) -> str:
    return counted(round(periods / 24), "day") if step == "hour" and periods > 48 else counted(periods, step)


def _round_step(size: float) -> float:
    power = 10.0 ** floor(log10(size))
    return min((power * digit for digit in (1, 2, 5, 10)), key=lambda step: abs(log10(step / size)))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0


def _moves(share: float) -> str:
    if share > VAST:
        return "multiplies the sales many times"
    return f"{'adds' if share > 0 else 'takes away'} {_percent(abs(share))}"


def _off(share: float) -> str:
    return f"{_percent(abs(share))} {'above' if share > 0 else 'below'}"


def _percent(share: float) -> str:
    return f"{share:,.1%}" if 0.0005 <= share < 0.0095 else f"{share:,.0%}"

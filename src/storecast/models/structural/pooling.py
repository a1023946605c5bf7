"""Groups of series that move alike, and the average series of each."""

import numpy as np

from storecast.cleaning.groups import FEWEST_MEMBERS, choose_grouping
from storecast.core.arrays import Floats, Ints, divide, einsum, sum_rows
from storecast.core.compiled import kernel
from storecast.core.labels import Label, Labels
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.effects import Effects
from storecast.models.scale import Scaled
from storecast.models.structural.learnt import Pool
from storecast.models.structural.outliers import screen
from storecast.models.structural.regression import Regression
from storecast.models.structural.solution import Series, Solution

MOST_ABSORBED = 0.8
COMMON_GROWTH = 1.4  # errors many periods ahead are more alike than those one period ahead
MOST_MEMBERS = 100  # more would add little to an average
ROUNDS = 4  # of alternating between the members' levels and their shape


def pool_groups(panel: Panel, scaled: Scaled, effects: Effects, regression: Regression) -> Pool | None:
    """Fit each group's average series. Groups lie within a country, and one that is too small takes the country's."""
    if len(panel) < FEWEST_MEMBERS:
        return None
    grouping = panel.grouping
    if grouping is None:
        grouping = choose_grouping(panel.labels, scaled.z, panel.calendar.facts.season)
    identities, group_of = _groups(panel, grouping)
    sizes, country_of = np.bincount(group_of), regression.design.country_of
    members: dict[tuple[str, ...], Ints] = {}
    groups: list[Ints] = np.split(group_of.argsort(kind="stable"), sizes.cumsum()[:-1])
    for identity, rows in zip(identities, groups, strict=True):
        if len(rows) < FEWEST_MEMBERS:
            identity, rows = identity[:1], members.get(identity[:1], np.flatnonzero(country_of == country_of[rows[0]]))
        if len(rows) >= FEWEST_MEMBERS:
            members[identity] = rows
    if not members:
        return None
    samples = [rows[:: -(-len(rows) // MOST_MEMBERS)] for rows in members.values()]
    countries = country_of[[rows[0] for rows in samples]]
    length = regression.design.matrix.shape[1]

    def fit_groups(block: slice) -> Floats:
        rows = np.concatenate(samples[block])
        z, edges = scaled.z[rows], np.cumsum([0, *map(len, samples[block])])
        spread = screen(z, np.full(len(z), np.inf), 1.0)[1]
        shapes, columns = _averages(z, effects.columns(panel, rows, 0, length), spread, edges)
        count, zero = len(shapes), np.zeros((len(shapes), len(regression.first_variance)))
        series = Series(shapes, np.zeros(count), columns, countries[block], zero, np.zeros(shapes.shape))
        # A peak in the average is one that most of the members had.
        solution = Solution(regression, series, screened=False)
        absorbed = solution.posterior.freedom / solution.batch.weight.sum(axis=1)
        return np.column_stack([solution.posterior.mean[:, : zero.shape[1]], absorbed])

    means = np.concatenate(map_blocks(fit_groups, len(samples), max(6000 // (length * (1 + regression.effects)), 1)))
    means, absorbed = means[:, :-1].copy(), means[:, -1].copy()
    means[:, regression.effects : regression.own + 2] = 0  # shifts, level and slope are each series' own
    return Pool(grouping, tuple(members), tuple(regression.names[country] for country in countries), means, absorbed)


def group_priors(pool: Pool | None, panel: Panel, regression: Regression) -> tuple[Ints, Floats, Floats]:
    """The group of each series, and each group's prior means and absorbed share: 0 where the pool has none."""
    identities, group_of = _groups(panel, pool.grouping if pool else ())
    means = np.zeros((len(identities), len(regression.first_variance)))
    absorbed = np.zeros(len(identities))
    if pool is None:
        return group_of, means, absorbed
    row_of = {identity: row for row, identity in enumerate(pool.groups)}
    countries = regression.design.country_of[np.unique(group_of, return_index=True)[1]]
    for group, (identity, country) in enumerate(zip(identities, countries, strict=True)):
        if (row := row_of.get(identity, row_of.get(identity[:1]))) is not None:
            pooled = dict(zip(pool.names[row], pool.means[row].tolist(), strict=True))
            means[group] = [pooled.get(name, 0.0) for name in regression.names[country]]
            absorbed[group] = pool.absorbed[row]
    return group_of, means, absorbed


def with_common_errors(shocks: Floats, group_of: Ints, absorbed: Floats) -> Floats:
    """Shocks with their group's share as large as it will be ahead.

    The fit took a share h of each group's common noise into its season. That much is missing from the errors so far,
    and will come back as errors next year: their variance grows by (1 + h)/(1 - h).
    """
    members, squares = np.bincount(group_of), einsum("st,st->s", shocks, shocks)
    sums = sum_rows(shocks, group_of, len(absorbed))
    # The part of a group's sum that is truly common, as against what independent errors would add up to.
    real = (1 - divide(np.bincount(group_of, squares), (sums**2).sum(axis=1), 1)).clip(0) * (members >= FEWEST_MEMBERS)
    share = np.minimum(absorbed, MOST_ABSORBED)
    added = sums * (real * (np.sqrt((1 + share) / (1 - share)) * COMMON_GROWTH - 1) / members)[:, None]
    grown: Floats = shocks + added.astype(np.float32)[group_of]
    grown *= np.sqrt(divide(squares, einsum("st,st->s", grown, grown), 0))[:, None]
    return grown


def _groups(panel: Panel, grouping: tuple[str, ...]) -> tuple[list[tuple[str, ...]], Ints]:
    country = panel.countries
    columns = (Label("", country.values, country.codes), *(panel.labels[name] for name in grouping))
    groups, group_of = Labels(len(panel), columns).grouped(["", *grouping])
    return groups.identities(), group_of


@kernel
def _averages(z: Floats, own: Floats, spread: Floats, edges: Ints) -> tuple[Floats, Floats]:
    """For the members between each two edges: their mean own columns, and the series g of zᵢₜ = aᵢ + gₜ, which does
    not jump when a member opens or closes. Steady members count more, and outliers hardly at all.
    """
    periods = z.shape[1]
    shapes, columns = np.zeros((len(edges) - 1, periods)), np.zeros((len(edges) - 1, *own.shape[1:]), np.float32)
    gaps, sums, weights = np.empty(periods), np.empty(periods), np.empty(periods)
    for group in range(len(shapes)):
        shape, typical = shapes[group], 0.0
        for member in range(edges[group], edges[group + 1]):
            typical += spread[member] / (edges[group + 1] - edges[group])
        for round_ in range(ROUNDS):
            sums[:], weights[:] = 0, 0
            for member in range(edges[group], edges[group + 1]):
                offset = scatter = count = 1e-12
                for t in range(periods):
                    gaps[t] = z[member, t] - shape[t]
                    offset += gaps[t] if gaps[t] == gaps[t] else 0.0
                    count += gaps[t] == gaps[t]
                for t in range(periods):
                    gaps[t] -= offset / count
                    scatter += abs(gaps[t]) if gaps[t] == gaps[t] else 0.0
                limit, steadiness = 5 * scatter / count, 1 / (0.5 + (spread[member] / typical) ** 2)
                for t in range(periods):
                    gap, weight = (gaps[t], steadiness) if gaps[t] == gaps[t] else (0.0, 0.0)
                    gaps[t] = weight * limit / max(abs(gap), limit)
                    sums[t], weights[t] = sums[t] + gaps[t] * gap, weights[t] + gaps[t]
                for j in range(own.shape[1] if round_ == ROUNDS - 1 else 0):
                    for t in range(periods):
                        columns[group, j, t] += gaps[t] * own[member, j, t]
            for t in range(periods):
                shape[t] += sums[t] / (weights[t] + 1e-300)
        for t in range(periods):
            shape[t] = shape[t] if weights[t] > 0 else np.nan
            for j in range(own.shape[1]):
                columns[group, j, t] /= weights[t] + 1e-300
    return shapes, columns

"""A store's hours for each week, shared out over its departments as the forecast is."""

import numpy as np
from fastapi import APIRouter, HTTPException, Response

from storecast.core.arrays import Floats, divide, sum_rows
from storecast.core.calendar import weekdays, written
from storecast.core.errors import InputError
from storecast.server.pages.frame import Reader
from storecast.server.pages.typed import typed_number
from storecast.tables.absence import shop_label

WEEKS, MOST_OFFERED, MOST_PARTS = 8, 3000, 300
router = APIRouter()


def shared_out(hours: float, shares: Floats) -> Floats:
    """In half hours that add up, by the largest remainders."""
    exact = round(2 * hours) * shares
    halves = np.floor(exact)
    halves[np.argsort(halves - exact, kind="stable")[: round(exact.sum() - halves.sum())]] += 1
    return halves / 2


@router.get("/staffing")
def staffing(visit: Reader) -> Response:
    view, _, rows = visit.chosen([])
    labels = view.issue.labels
    if not (shop := shop_label(labels)) or not (others := [key.name for key in labels.keys if key.name != shop.name]):
        raise HTTPException(404, "Staffing needs sales by store and by department or product.")
    shops = [shop.values[code] for code in np.unique(shop.codes[rows])]
    chosen = dict(visit.pairs).get(shop.name, shops[0] if shops else "")
    view, wanted, rows = visit.chosen([(shop.name, chosen)])
    page = {
        "label": shop.name,
        "shops": shops[:MOST_OFFERED],
        "chosen": wanted[shop.name][0],
        "asked": visit.asked,
        "weeks": [],
    }
    if not len(rows):
        return visit.page("staffing.html", 404, **page, problem=f"There is no {shop.name} {chosen}.")

    window, fine = view.window(rows), view.issue.shape.calendar.step in ("hour", "day")
    dates = view.dates[window]
    weeks = dates.astype("M8[D]") - weekdays(dates) if fine else dates
    starts = np.unique(weeks, return_index=True)[1]
    parts, part_of = labels.take(rows).grouped(others)
    sales = sum_rows(
        np.add.reduceat(view.values[rows, window, 0].clip(0), starts, axis=1)[:, :WEEKS], part_of, len(parts)
    )
    shares, hours, problem = divide(sales, sales.sum(axis=0), 0), np.full(sales.shape, np.nan), ""
    try:
        given = None
        for week in range(sales.shape[1]):
            given = typed_number(text) if (text := visit.asked(f"h{week}")) else given  # an empty week is like the last
            if given is not None:
                if not 0 <= given <= 1e6:
                    raise InputError(f"{given:g} cannot be a week's hours.")
                hours[:, week] = shared_out(given, shares[:, week])
    except InputError as error:
        problem = str(error)
    names, order = (
        [" / ".join(each) for each in parts.identities()],
        np.argsort(-sales.sum(axis=1), kind="stable")[:MOST_PARTS],
    )
    page |= {
        "weeks": [written(date.astype("M8[D]")) for date in dates[starts[:WEEKS]]],
        "part": " / ".join(others),
        "rows": [(names[i], list(zip(hours[i].tolist(), shares[i].tolist(), strict=True))) for i in order],
    }
    return visit.page("staffing.html", 422 if problem else 200, **page, problem=problem)

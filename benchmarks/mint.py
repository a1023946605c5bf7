import numpy as np

from benchmarks.track import table

DEPARTMENTS, COUNTRIES, HORIZON, HISTORY = 50, 12, 16, 64
RUNS = [(100, "mint_shrink"), (400, "mint_shrink"), (1020, "sparse")]


def race(track):
    """Reconciling given forecasts over store, department and country, beside hierarchicalforecast. Two threads."""
    rows, rng = [], np.random.default_rng(0)
    for stores, method in RUNS:
        store, department = np.divmod(np.arange(stores * DEPARTMENTS), DEPARTMENTS)
        memberships = np.array([store, stores + department, stores + DEPARTMENTS + store % COUNTRIES])
        count = memberships.max() + 1 + len(store)
        sizes = np.append(np.bincount(memberships.ravel()), np.ones(len(store)))[:, None]
        means, errors = sizes * rng.normal(100, 3, (count, HORIZON)), sizes**0.5 * rng.normal(0, 10, (count, HISTORY))
        np.savez(path := track.scratch / "mint.npz", memberships=memberships, means=means, errors=errors)
        ours, theirs = track.ours("mint.py", path), track.peer("hierarchical_mint.py", path, method)
        figures = ours.reported, ours.gigabytes, theirs.reported, theirs.gigabytes
        rows.append(
            [
                f"{len(store):,}",
                f"`{method}`",
                *(f"{x:.2f}" for x in figures),
                f"{theirs.reported / ours.reported:,.1f}",
            ]
        )
    table(["series", "their method", "seconds", "peak GB", "theirs, seconds", "peak GB", "times as fast"], rows)

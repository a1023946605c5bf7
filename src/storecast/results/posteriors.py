"""Draws from one series' posterior, by both methods, in ArviZ."""

from dataclasses import dataclass
from typing import Any

from storecast.core.errors import InputError, suggest
from storecast.core.extras import arviz
from storecast.core.workings import Draws

KINDS = ("density", "trace", "pair")
MAIN = ("sigma", "tau", "m", "k", "delta")


@dataclass(frozen=True, eq=False)
class Posteriors:
    """Each is an `arviz.InferenceData`."""

    variational: Any
    mcmc: Any

    @classmethod
    def of(cls, draws: dict[str, Draws]) -> "Posteriors":
        def converted(each: Draws) -> Any:
            coords = {axis: values for axis, values in each.labels.values() if values}
            return arviz().from_dict(
                each.values, coords=coords, dims={name: [axis] for name, (axis, _) in each.labels.items()}
            )

        return cls(**{method: converted(each) for method, each in draws.items()})

    def plot(self, kind: str = "density") -> Any:
        """A Matplotlib figure of both methods: `density`, `trace` or `pair`. Of δ it shows the largest change point."""
        if kind not in KINDS:
            raise InputError(f"there is no plot called {kind}.", suggest(kind, KINDS))
        from matplotlib.figure import Figure

        both = {"MCMC": self.mcmc.posterior, "variational": self.variational.posterior}
        names = [name for name in MAIN if name in both["MCMC"]]
        if "delta" in names:
            largest = abs(both["MCMC"]["delta"].mean(("chain", "draw"))).to_numpy().argmax()
            both = {method: each.isel(changepoint=largest) for method, each in both.items()}
        count, shown = len(names), {"var_names": names, "show": False}
        if kind == "density":
            figure = Figure((2.6 * count, 3), layout="constrained")
            axes = figure.subplots(1, count)
            arviz().plot_density(
                [*both.values()], data_labels=[*both], hdi_prob=0.995, shade=0.15, textsize=9, ax=axes, **shown
            )
            return figure
        figure = Figure((14, 7.5), layout="constrained")
        halves: Any = figure.subfigures(1, 2)
        for (method, posterior), half in zip(both.items(), halves, strict=True):
            half.suptitle(method)
            if kind == "trace":
                arviz().plot_trace(posterior, axes=half.subplots(count, 2), **shown)
            else:
                style = {"scatter_kwargs": {"alpha": 0.15, "s": 3}, "textsize": 9, "marginals": True}
                arviz().plot_pair(posterior, ax=half.subplots(count, count), **style, **shown)
        return figure

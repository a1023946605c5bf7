"""From the model's scale back to sales: y = s(1 + (exp(κz) - 1)/κ)."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Mask, PerSeries, Rows
from storecast.core.distributions import Dependence

WIDEST = 1.0  # κ times the spread: past it a lognormal's mean lies far above anything ever sold
FEW_UNITS = 50
NO_SALE = -1e9
LUMPIEST = 6.0  # the squared coefficient of variation up to which the gamma's approximation keeps its mean


@dataclass(frozen=True, eq=False)
class Scale(PerSeries):
    size: Floats  # s
    curvature: Floats  # κ
    ceiling: Floats  # a z that no forecast's centre passes
    lumpy: Mask  # intermittent: mostly zeros
    whole: Mask  # sold in whole units

    def applied(self, sales: Floats) -> Floats:
        """To z. On a curved scale, a stray negative value counts as none sold."""
        curvature, relative = self.curvature[:, None], sales / self.size[:, None] - 1
        z: Floats = (
            np.log1p(np.maximum(curvature * relative, np.where(curvature > 0.001, -curvature, -0.5))) / curvature
        )
        return z

    @property
    def counted(self) -> Mask:
        """Sold in so few whole units that its quantiles are whole too."""
        return self.whole & (self.size <= FEW_UNITS)


@dataclass(frozen=True, eq=False)
class ScaledNormal:
    """Normal on the model's scale. An intermittent series takes the gamma with the same mean and variance."""

    scale: Scale
    centre: Floats  # (series, horizon)
    spread: Floats  # (series, horizon)
    mean: Floats
    dependence: Dependence

    @classmethod
    def of(cls, scale: Scale, centre: Floats, spread: Floats, dependence: Dependence) -> "ScaledNormal":
        curvature = scale.curvature[:, None]
        centre, spread = np.minimum(centre, scale.ceiling[:, None]), np.minimum(spread, WIDEST / curvature)
        mean = scale.size[:, None] * (1 + np.expm1(curvature * centre + (curvature * spread) ** 2 / 2) / curvature)
        return cls(scale, centre, spread, mean, dependence)

    @property
    def whole(self) -> Mask:
        return self.scale.lumpy & self.scale.whole

    def at(self, rows: Rows, scores: Floats) -> Floats:
        curvature, size = self.scale.curvature[rows, None, None], self.scale.size[rows, None, None]
        values = self.spread[rows, :, None] * curvature * scores
        values += self.centre[rows, :, None] * curvature
        np.expm1(values, out=values)
        values *= size / curvature
        values += size
        if (lumpy := self.scale.lumpy[rows]).any():
            mean = np.maximum(self.mean[rows][lumpy, :, None], 1e-9 * size[lumpy])
            scatter = (self.spread[rows][lumpy, :, None] * size[lumpy] / mean) ** 2
            values[lumpy] = gamma_quantiles(mean, scatter, scores if len(scores) == 1 else scores[lumpy])
        return values


def gamma_quantiles(mean: Floats, scatter: Floats, scores: Floats) -> Floats:
    """`scatter` is the squared coefficient of variation. Wilson and Hilferty: a gamma's cube root is nearly normal.

    What is lumpier than that allows is put down to periods with no sale at all.
    """
    if (scatter > LUMPIEST).any():
        chance = (LUMPIEST + 1) / (np.clip(scatter, LUMPIEST, 1e6) + 1)
        scores = np.broadcast_to(scores, np.broadcast_shapes(scores.shape, chance.shape)).copy()
        lumpy = np.broadcast_to(chance[..., 0] < 1, scores.shape[:-1])
        scores[lumpy] = scores_of_sales(scores[lumpy], np.broadcast_to(chance, (*lumpy.shape, 1))[lumpy])
        mean = mean / chance
    ninth = np.minimum(scatter, LUMPIEST) / 9
    root = np.maximum(1 - ninth + np.sqrt(ninth) * scores, 0)
    return mean * root * root * root


def scores_of_sales(scores: Floats, chance: Floats) -> Floats:
    """A normal score among all periods, as one among those that have a sale. Where there is none it is NO_SALE."""
    from scipy.special import ndtr, ndtri

    larger = ndtr(-scores) / chance
    among, sold = np.full(larger.shape, float(NO_SALE)), larger < 1
    among[sold] = -ndtri(larger[sold].clip(1e-15, 1 - 1e-15))
    return among

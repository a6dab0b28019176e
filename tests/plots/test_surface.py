import numpy as np
import pandas as pd
import pytest
from drawing import new, note
from scipy.special import expit

import boundreg as br
from boundreg.plots import surface

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.random((300, 3)), columns=["w", "east", "north"])
DATA = DATA[(DATA.east < 0.5) | (DATA.north < 0.5)].assign(
    g=lambda d: np.where(d.w < 0.3, "a", "b")
)
MEAN = expit(2 * DATA.w - 1 + np.sin(5 * DATA.east) * np.cos(4 * DATA.north))
DATA["y"] = 100 * RNG.beta(30 * MEAN, 30 * (1 - MEAN))


@pytest.fixture(scope="module")
def fit():
    return br.fit("y ~ w + g + s(east, north)", DATA, bounds=(0, 100), family="beta", method="ml")


@pytest.fixture
def heights(monkeypatch):
    """Draws a map, and gives its axes and a table of what it was given to draw."""
    draw, seen = surface._draw, []
    monkeypatch.setattr(surface, "_draw", lambda *given: (seen.append(given), draw(*given)))

    def plot(fit, **options):
        ax = fit.plot.surface(ax=new(), **options)
        _, grid, values, *_ = seen.pop()
        table = pd.DataFrame(grid.reshape(-1, 2), columns=[ax.get_xlabel(), ax.get_ylabel()])
        return ax, table.assign(height=values.ravel())

    return plot


@pytest.mark.parametrize("show", ["estimate", "lower", "width"])
def test_a_map_shows_the_predictions(fit, heights, show):
    ax, table = heights(fit, show=show, at={"w": 0.2, "g": "a"})
    table = table.dropna().iloc[::50]
    wanted = fit.predict(table.assign(w=0.2, g="a")).eval("width = upper - lower")
    np.testing.assert_allclose(table.height, wanted[show], rtol=1e-3)
    assert "At w = 0.2, g = a." in note(ax)


def test_it_averages_over_the_rows_and_leaves_out_empty_land(fit, heights):
    ax, table = heights(fit)
    assert table.height[(table.east > 0.65) & (table.north > 0.65)].isna().all()
    for cell in table.dropna().iloc[::600].itertuples():
        wanted = fit.predict(DATA.assign(east=cell.east, north=cell.north)).estimate.mean()
        assert cell.height == pytest.approx(wanted, abs=0.05)
    assert note(ax).startswith("Averaged over w, g. Blank")
    assert heights(fit, reach=1.5)[1].height.notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "g"}, "has levels"),
        ({"x": "w", "y": "w"}, "both axes"),
        ({"at": {"east": 1}}, "varies over the map"),
        ({"kind": "phi"}, "same at every east and north"),
        ({"reach": 0}, "reach must be"),
        ({"show": "se"}, "width"),
    ],
)
def test_refusals(fit, options, message):
    with pytest.raises(br.InputError, match=message):
        fit.plot.surface(**options)

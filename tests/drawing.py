"""Reads back what a plot drew."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D


def new():
    return Figure().subplots()


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def xy(ax, gid):
    return drawn(ax, gid)[0].get_xydata().T


def note(ax):
    return " ".join(drawn(ax, "note")[0].get_text().split())


def outline(text):
    """The corners of a text as it is drawn, slanted or not."""
    angle, box = text.get_rotation(), text.get_window_extent()
    text.set_rotation(0)
    width, height = text.get_window_extent().size
    text.set_rotation(angle)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) * [width, 0.9 * height] / 2
    return Path(Affine2D().rotate_deg(angle).transform(corners) + box.get_points().mean(axis=0))


def assert_legible(ax):
    FigureCanvasAgg(ax.figure).draw()
    texts = [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
    for k, axis in enumerate((ax.xaxis, ax.yaxis)):
        low, high = sorted(axis.get_view_interval())
        texts += [t for t in axis.get_ticklabels() if low <= t.get_position()[k] <= high]
    if legend := ax.get_legend():
        texts += [legend.get_title(), *legend.get_texts()]
        assert legend.get_window_extent().y0 >= ax.bbox.y1 - 1e-6
    outlines = [(text.get_text(), outline(text)) for text in texts if text.get_text()]
    page = ax.figure.bbox.padded(1)
    assert not [name for name, own in outlines if not all(page.contains(*v) for v in own.vertices)]
    assert not [(a, b) for (a, p), (b, q) in combinations(outlines, 2) if p.intersects_path(q)]
    assert ax.bbox.height > 0.3 * ax.figure.bbox.height


def small():
    return Figure((5.2, 3.8), dpi=72, layout="constrained").subplots()

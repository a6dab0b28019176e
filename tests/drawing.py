"""Reads back what a plot drew."""

from matplotlib.figure import Figure


def new():
    return Figure().subplots()


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def xy(ax, gid):
    return drawn(ax, gid)[0].get_xydata().T


def note(ax):
    return " ".join(drawn(ax, "note")[0].get_text().split())

"""Tables for a paper.

`results` turns fits and tables of results into columns of cells, `grid` sets them side by side,
and each format has a file that writes a grid.
"""

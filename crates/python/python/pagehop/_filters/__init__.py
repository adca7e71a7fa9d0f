"""From the filters that callers give to pagehop's SQL.

parameters     values for the placeholders in SQL text
polars, arrow  those libraries' expressions, as far as they mean the same in pagehop
conditions     what both translations are built from
where          the argument `where`, which may be any of these
"""

"""A screen as a view of records: the items behind a program's list, and what each gesture does to them.

`layout` finds the rows on a screen, `columns` turns a row into a record and back, `rules` learns each gesture's
`effects`, `frame` keeps the rest of the screen in step with the items, `trials` measures how far the result can be
trusted, and `model` puts these together.
"""

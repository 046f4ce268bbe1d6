"""Fitting a read as a query over rows: which rows it selects, in what order, and which page of them it shows."""

from simlayer.learn.records.queries.fit import Query, fit_query
from simlayer.learn.records.queries.sample import Listing
from simlayer.learn.records.queries.summaries import Summary, fit_summary

__all__ = ["Listing", "Query", "Summary", "fit_query", "fit_summary"]

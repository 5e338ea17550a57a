"""One view of an experiment's results. The terminal, the page, JUnit and Markdown only render it."""

from harness.reports.view.notices import Notice
from harness.reports.view.results import CellView, ExperimentView, views_of
from harness.reports.view.rows import RowView

__all__ = ["CellView", "ExperimentView", "Notice", "RowView", "views_of"]

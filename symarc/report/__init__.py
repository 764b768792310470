"""The audit as one HTML page."""

from symarc.report.page import write_report

__all__ = ["write_report"]

"""Delimited text, whether it is named as CSV or as a workbook."""

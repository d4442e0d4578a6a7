"""Compares releases and commits: report.diff, qualify and bisect."""

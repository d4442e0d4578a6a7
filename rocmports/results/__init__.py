"""Run records, JUnit, comparison and reports."""

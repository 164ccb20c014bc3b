"""Loads data sets and benchmarks as suites, and reads recorded replies and other tools' logs."""

"""Case files and benchmarks, loaded as suites."""

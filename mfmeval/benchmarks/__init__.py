"""The sixteen physical-reasoning benchmarks."""

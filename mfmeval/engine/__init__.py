"""Scheduling, and the one door to a model."""

"""Embodied task planning: MFE-ETP, BEHAVIOR-100 and generated suites."""

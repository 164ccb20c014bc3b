"""Finds physics failures in long recordings and streams."""

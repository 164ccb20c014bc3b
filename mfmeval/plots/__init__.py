"""Estimates in, figures out."""

"""Estimates in, figures out; and the frame that every page shares."""

"""Pixels in, bytes out: the one path from files to what a model sees."""

"""Reads users' files (text, JSON, YAML, tables and code), and guards the folders being written."""

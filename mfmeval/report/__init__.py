"""The report page and exported files."""

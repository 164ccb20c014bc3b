"""The viewer and the rating page."""

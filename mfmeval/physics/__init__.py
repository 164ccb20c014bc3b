"""Physics failures in video."""

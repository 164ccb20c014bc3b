"""One adapter for each provider."""

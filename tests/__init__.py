"""A package, so that it comes before a dependency that installs its own `tests`."""

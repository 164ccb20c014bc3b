"""The hard level: three cluttered rooms, and jobs that refer to things indirectly."""

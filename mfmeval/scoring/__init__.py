"""Reading answers, checking them by rule, and judging the rest."""

"""Result rows in; summaries, comparisons and audits out."""

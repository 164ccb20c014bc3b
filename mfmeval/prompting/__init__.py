"""Templates, and the strategies built from them."""

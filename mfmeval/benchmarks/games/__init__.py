"""What an episode is played in: two physics puzzles, and any Gymnasium environment."""

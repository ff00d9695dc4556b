"""Record the leaderboard, and make its tables and its picture."""

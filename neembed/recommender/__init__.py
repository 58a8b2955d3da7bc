"""What a fitted recommender ranks with: its two tables, its requests, and scores of held-out links."""

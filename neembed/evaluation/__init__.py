"""Scores and pictures of an embedding. They ask only for the rows they need, so the vectors may be in actors."""

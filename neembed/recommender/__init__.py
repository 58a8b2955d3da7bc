"""All of the recommender but its loss: its view of a graph, its settings, and its life after the fit."""

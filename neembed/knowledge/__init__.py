"""What a fitted knowledge-graph model answers with."""

"""`read_graph`, and one reader for each file format. Each hands what it finds to a `Builder`."""

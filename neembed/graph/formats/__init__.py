"""One reader for each file format. Each hands what it finds to a `Builder`."""

"""Files: finding and opening them, writing them whole, and the formats of graphs."""

"""What a file or table shows of its own layout. `clues` is the table; the other modules make its observations."""

"""What every package may use: errors, checks, ids, threads, memory, progress and notebook views."""

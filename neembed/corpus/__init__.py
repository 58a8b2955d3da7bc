"""What is trained on: bags of walks, edge draws or the user's sequences, and how they become pairs."""

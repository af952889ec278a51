"""What the commands and the watcher share: their files, and what they tell the user."""

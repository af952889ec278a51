"""Format 2 has today's baseline and network. Its score is today's joint evidence, nearly."""

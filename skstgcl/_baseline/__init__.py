"""What each series is expected to be from its own history: scale, seasonality and level."""

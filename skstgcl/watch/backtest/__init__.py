"""``skstgcl backtest``: the watcher itself, on a server's history and under a simulated clock."""

"""Every input form to one grid with names, kinds and a clock."""

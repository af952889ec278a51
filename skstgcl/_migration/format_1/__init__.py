"""Format 1 describes each series on a linear scale, and all of them by their correlations.

The baseline and the graph are converted from those, and the rest is calibrated on noise that is
drawn from them.
"""

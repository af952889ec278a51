"""Format 1 describes each series on a linear scale, and all of them by their correlations.

The baseline, the sizes and the threshold are converted from those. The graph, and the shape of the
scores' tail, come from noise that is drawn from them.
"""

"""The paper's model as the paper trains it."""

from skstgcl.nn.spatiotemporal import STGraphNetwork


class PaperNetwork(STGraphNetwork):
    """The detector's encoder, trained only to tell services apart. It never sees a fault.

    The head is a probe: it learns from the states, and sends no gradient back into them.
    """

    learns_from_faults = False

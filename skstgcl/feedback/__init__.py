"""What a team has confirmed and dismissed, and what that changes in later incidents."""

from skstgcl.feedback._store import Feedback

__all__ = ["Feedback"]

"""Scores as CSV, for other programs."""

import re

import numpy as np
import pandas as pd

SCORE_HEADER = "time,score,anomaly,leading_service\n"

# A spreadsheet may also begin a cell after a semicolon or a tab.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-+=@])")


def scores_as_csv(scores: np.ndarray, offset: float, leading: pd.Series) -> str:
    columns = [
        [time.isoformat() for time in leading.index],
        scores + 0.0,  # and not -0
        (scores < offset).astype(int),
        ["" if name is None else _FORMULA.sub("'", str(name)) for name in leading],
    ]
    table = pd.DataFrame(dict(enumerate(columns)))
    return table.to_csv(index=False, header=False, float_format="%.6g", lineterminator="\n")

"""What a fit makes of column names, and what it says of names that tell it nothing."""

import numpy as np
import pandas as pd
import pytest
from helpers import flat, quick
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skstgcl import GroupedDetector

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = np.random.default_rng(0).lognormal(size=(30, 24))


def untrained(**parameters):
    return quick(max_epochs=0, **parameters)


@pytest.mark.parametrize(
    ("columns", "nodes"),
    [
        ("eu__api__cpu eu__api__mem eu__db__cpu", "eu__api eu__db"),
        ("eu__api__cpu us__api__cpu", "eu__api us__api"),
        ("eu__api__cpu us__db__cpu", "eu__api us__db"),
        ("eu__shop__api__cpu eu__shop__db__cpu", "eu__shop__api eu__shop__db"),
        ("lag_0__eu__api__cpu lag_0__eu__db__cpu", "eu__api eu__db"),
        ("autoscaler__api__cpu pipeline__db__cpu", "autoscaler__api pipeline__db"),
        ("log__api__latency scale__api__cpu scale__db__cpu", "api db"),
        ("log__eu__api__latency scale__eu__api__cpu", "eu__api"),
        ("scale__api__cpu remainder__db__cpu", "api db"),
        ("standardscaler__eu__api__cpu standardscaler__eu__db__cpu", "eu__api eu__db"),
    ],
)
def test_a_first_part_goes_only_if_it_is_a_step(columns, nodes):
    X = pd.DataFrame(ROWS[:, : len(columns.split())], columns=columns.split())
    assert list(untrained().fit(X).nodes_) == nodes.split()


def test_another_region_is_not_taken_for_the_fitted_one(small):
    eu, us = (flat(small.train).add_prefix(region) for region in ("eu__", "us__"))
    fitted = untrained().fit(eu)
    with pytest.raises(ValueError, match="None of X's columns"):
        fitted.predict(us)
    assert len(fitted.partial_fit(pd.concat([eu, us], axis=1)).nodes_) == 8


@pytest.mark.parametrize(
    "columns",
    [
        make_column_transformer((StandardScaler(), make_column_selector("."))),
        ColumnTransformer(
            [
                ("slow", StandardScaler(), make_column_selector("latency")),
                ("busy", MinMaxScaler(), make_column_selector("cpu")),
            ]
        ),
    ],
)
def test_a_column_transformers_steps_are_no_part_of_a_service(small, columns):
    pipeline = make_pipeline(columns, untrained()).set_output(transform="pandas")
    pipeline.fit(flat(small.train).add_prefix("eu__"))
    assert set(pipeline[-1].nodes_) == {f"eu__{name}" for name in small.train.columns.unique(0)}


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_names_lost_in_a_pipeline_warn_once(small, output):
    pipeline = make_pipeline(StandardScaler(), untrained()).set_output(transform=output)
    with pytest.warns(UserWarning, match="24 columns.*set_output.*n_nodes") as caught:
        pipeline.fit(small.train)
    assert len(caught) == 1
    pipeline.predict(small.test)


def test_groups_warn_once_of_lost_names():
    with pytest.warns(UserWarning, match="set_output") as caught:
        GroupedDetector(untrained(), lambda node: node < 22).fit(ROWS)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("X", "n_nodes", "expected"),
    [
        (ROWS, 4, 4),
        (ROWS, 24, 24),
        (ROWS[:, :, None], None, 24),
        (ROWS[:, :6], None, 6),
        (pd.DataFrame(ROWS).add_prefix("host-"), None, 24),
    ],
)
def test_structure_or_few_columns_give_no_warning(X, n_nodes, expected):
    assert len(untrained(n_nodes=n_nodes).fit(X).nodes_) == expected


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (
            {"metric_kinds": {"cpu": "unknown", "latnecy": "latency"}},
            r"metric_kinds.*: 'latnecy'\.",
        ),
        ({"scale_to_zero": ["compute-01", "compute-1"]}, r"scale_to_zero.*: 'compute-1'\."),
    ],
)
def test_a_parameter_that_names_nothing_warns_once(small, parameters, message):
    with pytest.warns(UserWarning, match=message) as caught:
        untrained(**parameters).fit(small.train)
    assert len(caught) == 1


def test_names_of_other_groups_and_of_errors_to_come_give_no_warning(small):
    detector = untrained(metric_kinds={"oops": "errors"}, scale_to_zero=["compute-01"])
    detector.fit(small.train)
    GroupedDetector(detector, lambda service: service == "compute-01").fit(small.train)

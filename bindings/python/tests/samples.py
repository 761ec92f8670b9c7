"""Arrays and frames of each kind that crosses without loss."""

import datetime
import decimal

import numpy as np
import pandas as pd

import wardian

OFFSET = datetime.timezone(-datetime.timedelta(hours=3, minutes=30))
DAYS = pd.to_datetime(["1890-05-01", "2041-01-01 01:02:03.123456789"], format="ISO8601")
LEVELS = pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["letter", None])

FRAMES = {
    "plain": pd.DataFrame(
        {"n": [2**62, -1], "x": [0.5, np.nan], "b": [True, False], "s": ["é", None]}
    ),
    "narrow": pd.DataFrame({kind: np.ones(2, kind) for kind in ("i1", "u4", "f4", "c16")}),
    "gaps": pd.DataFrame(
        {
            "count": pd.array([2**40, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "word": pd.array(["a", None], "string"),
            "day": pd.to_datetime(["2021-03-28 12:00", None]).tz_localize("Europe/Oslo"),
            "size": pd.Categorical(["large", None], ["small", "large"], ordered=True),
        }
    ),
    "times": pd.DataFrame(
        {"at": DAYS, "fixed": DAYS.tz_localize(OFFSET), "gap": DAYS - DAYS[0]}, DAYS
    ),
    "objects": pd.DataFrame(
        {"o": [decimal.Decimal("1.10"), [1, {"k": (2,)}]], "t": pd.Series(["a", "b"], dtype=object)}
    ),
    "levels": pd.DataFrame([[1, 2], [3, 4]], index=LEVELS, columns=LEVELS),
    "repeated names": pd.DataFrame([[1, "a"]], columns=["x", "x"], index=[7]),
    "no rows": pd.DataFrame({"a": pd.Series([], dtype="float32")}),
    "no columns": pd.DataFrame(index=["a", "b"], columns=[]),
    "series": pd.Series([1.5, 2.5], pd.CategoricalIndex(["a", "b"], name="key"), name=("t", 1)),
}

ARRAYS = {
    "grid": np.arange(24).reshape(2, 3, 4).T[::2],
    "half": np.array([0.5, np.inf], "f2"),
    "texts": np.array([["a", "né"], ["", "b"]]),
    "days": np.array(["2020-01-01", "NaT"], "M8[D]"),
    "empty": np.zeros((3, 0), bool),
    "of objects": np.array([None, 2**70, "a"], object),
}


def assert_same(received, sent):
    if isinstance(sent, np.ndarray):
        assert isinstance(received, wardian.Array)
        np.testing.assert_array_equal(received.to_numpy(), sent, strict=True)
    elif isinstance(sent, pd.Series):
        pd.testing.assert_series_equal(received.to_pandas(), sent, check_exact=True)
    else:
        pd.testing.assert_frame_equal(received.to_pandas(), sent, check_exact=True)

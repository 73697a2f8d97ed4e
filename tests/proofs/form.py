"""Each proof has a short form, and a long one that runs when BUDGETD_LONG=1."""

import os

import pytest

LONG = os.environ.get("BUDGETD_LONG") == "1"
LONG_FORM = [pytest.mark.long, pytest.mark.timeout(7200 if LONG else 300)]


def sized(short, long):
    return long if LONG else short

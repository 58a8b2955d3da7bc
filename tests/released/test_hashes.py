"""No result changes by accident. `cases.py` says how to change one on purpose."""

import json

import numpy as np
import pytest
from released import cases

RECORDED = json.loads(cases.HASHES.read_text())

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", cases.MODELS)
def test_a_model_gives_the_recorded_bits(name):
    assert cases.digest(cases.MODELS[name]()) == RECORDED["models"][name]


@pytest.mark.parametrize("name", cases.HEADS)
def test_a_head_gives_the_recorded_result(name):
    result, recorded = cases.HEADS[name](), RECORDED["heads"][name]
    np.testing.assert_allclose(result.ravel()[:3], recorded["start"], atol=1e-3)
    if cases.numpy_arithmetic() == RECORDED["numpy_arithmetic"]:
        assert cases.digest([result]) == recorded["hash"]

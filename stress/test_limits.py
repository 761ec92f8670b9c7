import json

import pytest
from limits import LIMITS, answer


@pytest.mark.parametrize("limit", LIMITS, ids=lambda limit: limit.name)
def test_a_limit_is_exact_and_is_named(limit):
    within, beyond = (answer(json.dumps(limit.request(limit.most + more))) for more in (0, 1))
    assert json.loads(within)["ok"] and limit.refusal not in within, within[-999:]
    assert limit.refusal in beyond, beyond[-999:]

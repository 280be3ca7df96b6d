import pytest
from fuzz import TARGETS, fuzz


@pytest.mark.parametrize("target", TARGETS)
def test_a_seeded_share_of_the_fuzzing(target):
    outcomes, failures = fuzz(70 * TARGETS[target][0], seed=0, targets=[target])
    assert [report for _, report in failures] == []
    assert outcomes["result"] and outcomes["clear error"]

from fuzz import fuzz


def test_a_seeded_share_of_the_fuzzing():
    outcomes, failures = fuzz(3000, seed=0)
    assert [report for _, report in failures] == []
    assert min(outcomes["result"], outcomes["clear error"]) > 200

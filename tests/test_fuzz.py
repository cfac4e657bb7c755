import pytest
from fuzzing import check_bytes, check_messages, check_model


@pytest.mark.parametrize("check", [check_bytes, check_messages, check_model])
@pytest.mark.parametrize("first", range(0, 600, 100))
def test_any_input_is_read_or_refused(check, first):
    for seed in range(first, first + 100):
        check(seed)


def test_many_fuzzed_models_get_as_far_as_the_kernels():
    assert sum(map(check_model, range(100))) >= 30

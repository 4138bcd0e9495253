import pytest

from core.base.errors import ConflictError
from core.trials.adding import add_case
from core.trials.cases import Case
from core.trials.casesets import get_set, read_cases


def test_a_case_replaces_another_only_when_that_is_confirmed(access):
    def add(task, expected, **options):
        with access.write() as ctx:
            return add_case(ctx, " refunds ", Case(task=task, expected=expected), **options).version

    assert [add("Refund 1", "yes"), add("Refund 1", "yes"), add("Refund 2", "yes")] == [1, 1, 2]
    with pytest.raises(ConflictError, match="refunds v2 already has a case"):
        add("Refund 1", "no")
    assert add("Refund 1", "no", replace=True) == 3
    with access.read() as ctx:
        assert [case.expected for case in read_cases(ctx, get_set(ctx, "refunds"))] == ["yes", "no"]

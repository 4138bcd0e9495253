"""GET /v1/agreement and /v1/estimate."""

from typing import Annotated

from fastapi import Query

from api.routing import Reader, Router
from core.audits.calibration import calibrations
from core.audits.estimate import DEFAULT_MARGIN
from core.audits.margins import read_margin
from core.audits.readouts import AgreementReadout, EstimateReadout, estimate_readout
from core.policies.performance import reported_rate

router = Router(tags=["calibration"])

Margin = Annotated[
    str,
    Query(
        description="The margin of error to count labels for: percentage points of the scale, "
        "such as 2.5 or 0.5%, or a share below 1, such as 0.025."
    ),
]


@router.get("/agreement")
def get_agreement(caller: Reader, all_time: bool = False) -> list[AgreementReadout]:
    """Say how well each judge agrees with people, and whether it is trusted.

    There is one entry for each judge and dimension, and `n` counts the runs that both the judge and people
    scored. `trust` always rests on the trust period. The other figures rest on the `period`, which is `all`
    if `all_time` is set or every label is too old. `confusion` has unweighted counts, with a row for each of
    people's `levels`. `alpha` is the agreement among people. An unknown figure is null.
    """
    with caller.read() as ctx:
        return [AgreementReadout.of(found) for found in calibrations(ctx, all_time=all_time)]


@router.get("/estimate")
def get_estimate(
    caller: Reader,
    dimension: str | None = None,
    version: str | None = None,
    audit: int | None = None,
    judge: str | None = None,
    margin: Margin = str(DEFAULT_MARGIN),
) -> EstimateReadout:
    """Estimate the true rate from the audits' blind labels, helped by a judge's scores if there are any.

    `estimate` is the corrected mean score, and `pass_rate` has the same figures for the share of runs that
    pass. `labels_for_margin` is the total number of labels needed for `margin`, which the reply gives as a
    share of the scale. `range_with_skips` is people's figure if all skipped runs had the lowest value, and if
    all had the highest. `note` says why the figure is unknown or the judge was not used. Beyond 100,000 runs
    (5,000 on a page), the judge's mean comes from a sample, and the interval is widened to match.
    """
    wanted = read_margin(margin)
    with caller.read() as ctx:
        rate = reported_rate(ctx, dimension=dimension, version=version, audit=audit, judge=judge)
    return estimate_readout(rate, wanted)

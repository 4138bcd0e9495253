"""GET /v1/agreement and /v1/estimate."""

from api.routing import Reader, Router
from core.audits.calibration import calibrations
from core.audits.estimate import DEFAULT_MARGIN
from core.audits.readouts import AgreementReadout, EstimateReadout, estimate_readout
from core.policies.performance import reported_rate

router = Router(tags=["calibration"])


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
    margin: float = DEFAULT_MARGIN,
) -> EstimateReadout:
    """Estimate the true rate from blind labels and the judge together.

    `estimate` is the corrected mean score, and `pass_rate` has the same figures for the share of runs that
    pass. `labels_for_margin` is the total number of labels needed for a precision of `margin`, as a share of
    the scale. `range_with_skips` is people's figure if all skipped runs had the lowest value, and if all had
    the highest. `note` says why the figure is unknown or the judge was not used. Beyond 100,000 runs (5,000
    on a page), the judge's mean comes from a sample, and the interval is widened to match.
    """
    with caller.read() as ctx:
        rate = reported_rate(ctx, dimension=dimension, version=version, audit=audit, judge=judge)
    return estimate_readout(rate, margin)

"""GET /v1/agreement and /v1/estimate."""

from api.routing import Reader, Router
from core.audits.calibration import calibrations
from core.audits.estimate import DEFAULT_MARGIN
from core.audits.readouts import AgreementReadout, EstimateReadout, estimate_readout
from core.policies.performance import reported_rate

router = Router(tags=["calibration"])


@router.get("/agreement")
def get_agreement(caller: Reader, all_time: bool = False) -> list[AgreementReadout]:
    """Say how well each judge agrees with people, and whether it is trusted."""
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
    """Estimate the true rate from blind labels and the judge together."""
    with caller.read() as ctx:
        rate = reported_rate(ctx, dimension=dimension, version=version, audit=audit, judge=judge)
    return estimate_readout(rate, margin)

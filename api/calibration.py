"""GET /v1/agreement and /v1/estimate."""

from fastapi import APIRouter

from api.requests import Caller
from core.audits.calibration import calibrations
from core.audits.estimate import DEFAULT_MARGIN
from core.audits.readouts import AgreementReadout, EstimateReadout, estimate_readout
from core.policies.performance import reported_rate

router = APIRouter()


@router.get("/agreement")
def get_agreement(caller: Caller, all_time: bool = False) -> list[AgreementReadout]:
    with caller.read() as ctx:
        return [AgreementReadout.of(found) for found in calibrations(ctx, all_time=all_time)]


@router.get("/estimate")
def get_estimate(
    caller: Caller,
    dimension: str | None = None,
    version: str | None = None,
    audit: int | None = None,
    judge: str | None = None,
    margin: float = DEFAULT_MARGIN,
) -> EstimateReadout:
    with caller.read() as ctx:
        rate = reported_rate(ctx, dimension=dimension, version=version, audit=audit, judge=judge)
    return estimate_readout(rate, margin)

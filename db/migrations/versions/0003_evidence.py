"""What trials, scales, rollouts and sign-in need to keep, so that a verdict rests on its evidence.

It also mends scales that a stray value had stretched. The rules are written out here, and not imported,
since a migration must do the same in every later release.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import median
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
Tables = Mapping[str, sa.Table]


def upgrade() -> None:
    op.add_column("case_sets", sa.Column("repeats", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("trial_attempts", sa.Column("repetition", WHOLE, nullable=False, server_default="0"))
    op.add_column("trial_guidance", sa.Column("left_out", sa.JSON(), nullable=False, server_default="{}"))
    op.create_index("trial_guidance_by_trial", "trial_guidance", ["trial_key"])
    op.add_column("revisions", sa.Column("joint_trial", WHOLE, nullable=True))
    op.add_column("rubrics", sa.Column("retired_at", sa.BigInteger(), nullable=True))
    op.add_column("dimensions", sa.Column("guess", sa.JSON(), nullable=False, server_default="{}"))
    for count in ("off_scale", "off_scale_checked"):
        op.add_column("dimensions", sa.Column(count, WHOLE, nullable=False, server_default="0"))
    op.add_column("audits", sa.Column("rollout_key", WHOLE, nullable=True))
    op.add_column(
        "audit_sightings", sa.Column("labels_only", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("experience_pairs", sa.Column("found_at", sa.BigInteger(), nullable=True))
    # The earliest that it can have been, so that any decision since is noticed.
    op.execute(
        "UPDATE experience_pairs SET found_at ="
        " (SELECT created_at FROM revisions WHERE revisions.key = second_key)"
    )
    op.add_column("shaping_runs", sa.Column("until", sa.BigInteger(), nullable=True))
    op.execute(
        "UPDATE shaping_runs SET until = (SELECT max(created_at) FROM judge_drafts"
        " WHERE judge_drafts.project_key = shaping_runs.project_key AND status IN ('adopted', 'withdrawn'))"
    )
    op.create_table(
        "sign_outs", sa.Column("id", TEXT, primary_key=True), sa.Column("at", sa.BigInteger(), nullable=False)
    )
    tables = sa.MetaData()
    tables.reflect(op.get_bind(), only=["dimensions", "settings", "scores", "runs", "series", "observations"])
    _keep_primary_dimensions(op.get_bind(), tables.tables)
    for dimension in op.get_bind().execute(tables.tables["dimensions"].select()).all():
        _mend_scale(op.get_bind(), tables.tables, dimension)


def _keep_primary_dimensions(connection: sa.Connection, tables: Tables) -> None:
    """Name the dimension that was primary only because it came first, since that no longer makes it so."""
    dimensions, settings = tables["dimensions"], tables["settings"]
    names: defaultdict[int, list[str]] = defaultdict(list)
    for row in connection.execute(dimensions.select().order_by(dimensions.c.key)):
        names[row.project_key] += [row.name] * (row.name != "correction")
    for project, own in names.items():
        place = (settings.c.project_key == project) & (settings.c.section == "scoring")
        named = (connection.scalar(sa.select(settings.c.value).where(place)) or {}).get("primary_dimension")
        if own and not named and not {"success", "overall"}.intersection(own):
            connection.execute(settings.delete().where(place))
            chosen = {"project_key": project, "section": "scoring", "value": {"primary_dimension": own[0]}}
            connection.execute(settings.insert().values(chosen))


def _mend_scale(connection: sa.Connection, tables: Tables, dimension: Any) -> None:
    """Take a guessed scale from the bulk of its values, and stop counting scores that are off any scale."""
    scores, dimensions = tables["scores"], tables["dimensions"]
    sources = ["environment", "human", "judge"] + ["customer"] * (dimension.name != "success")
    own = (scores.c.project_key == dimension.project_key) & scores.c.source.in_(sources)
    own &= scores.c.dimension == dimension.name

    def count_values(among: Any) -> dict[float, int]:
        query = sa.select(scores.c.value, sa.func.count()).where(among).group_by(scores.c.value)
        return dict(connection.execute(query.order_by(scores.c.value)).all())

    if not (counts := count_values(own)):
        return
    changes: dict[str, Any] = {}
    if dimension.declared:
        low, high = dimension.declared["low"], dimension.declared["high"]
    else:
        is_success = dimension.name == "success"
        outcomes = is_success and any(
            map(_mostly_shares, (counts, count_values(own & (scores.c.source == "environment"))))
        )
        low, high = (0, 1) if outcomes else _bulk(counts)
        kept = [value for value in counts if low <= value <= high]
        established = is_success or sum(counts.values()) >= 20
        changes = {
            "lowest_seen": min(kept),
            "highest_seen": max(kept),
            "only_whole_seen": all(value % 1 == 0 for value in kept),
            "guess": {"established": True}
            if established
            else {"counts": {str(value): n for value, n in counts.items()}},
        }
        if is_success and not outcomes:
            # The project scores success on a scale of its own, which must not turn into that of outcomes.
            changes["guess"]["own_scale"] = True
    changes["off_scale"] = sum(count for value, count in counts.items() if not low <= value <= high)
    connection.execute(dimensions.update().where(dimensions.c.key == dimension.key).values(changes))
    if changes["off_scale"]:
        strays = sa.select(scores.c.run_id).where(own, ~scores.c.value.between(low, high)).correlate(None)
        theirs = scores.select().where(own, scores.c.step.is_(None), scores.c.run_id.in_(strays))
        in_order = connection.execute(theirs.order_by(scores.c.at, scores.c.key)).all()
        _recount(connection, tables, dimension, in_order, low, high)


def _mostly_shares(counts: Mapping[float, int]) -> bool:
    return sum(counts.values()) < 2 * sum(count for value, count in counts.items() if 0 <= value <= 1)


def _bulk(counts: Mapping[float, int]) -> tuple[float, float]:
    """The ends of the values, less a few that are far off or a lone one apart. `counts` are sorted."""
    values, total = list(counts), sum(counts.values())
    for one_in, step in ((20, 1.0), (100, 0.25)):
        totals, few = list(accumulate(counts[value] for value in values)), max(total // one_in, total >= 10)
        low, high = values[bisect_right(totals, few)], values[bisect_left(totals, totals[-1] - few)]
        if step == 1 and low == high:
            continue
        if step < 1 and low >= 0 and high <= 1:
            return 0, 1
        low, high = min(low, 1), max(high, 1)
        for value in values:
            high = max(high, value) if value - high <= max(step * (high - low), 1) else high
        for value in reversed(values):
            low = min(low, value) if low - value <= max(step * (high - low), 1) else low
        values = [value for value in values if low <= value <= high]
    return values[0], values[-1]


def _recount(
    connection: sa.Connection, tables: Tables, dimension: Any, scores: Sequence[Any], low: float, high: float
) -> None:
    """Derive the observations of these scores' runs again, from those of the scores that are on the scale."""
    runs, series, observations = tables["runs"], tables["series"], tables["observations"]
    latest: defaultdict[tuple[str, str, str], dict[Any, Any]] = defaultdict(dict)
    for score in scores:
        by_rater = latest[score.run_id, score.source, score.rater if score.source == "judge" else ""]
        if score.withdrawal or low <= score.value <= high:
            by_rater[score.rater, score.adjudication] = score
    for (run_id, source, judge), by_rater in latest.items():
        run = sa.select(runs.c.key).filter_by(project_key=dimension.project_key, id=run_id)
        its_series = sa.select(series.c.key).filter_by(
            project_key=dimension.project_key, dimension=dimension.name, source=source, judge=judge
        )
        place = observations.c.run_key.in_(run) & observations.c.series_key.in_(its_series)
        counting = [score for score in by_rater.values() if not score.withdrawal]
        rulings = sorted((one for one in counting if one.adjudication), key=lambda one: (one.at, one.key))
        if counting:
            value = rulings[-1].value if rulings else median(score.value for score in counting)
            connection.execute(observations.update().where(place).values(value=value))
        else:
            connection.execute(observations.delete().where(place))

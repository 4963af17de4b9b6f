"""The runs in some logs: one metric of each task, on items that are the same in every log."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._jobs.evaluation.readers.runs import ScoredRuns, pairs_of, places
from bayes_gbs._jobs.evaluation.readers.samples import Log, LoggedRun
from bayes_gbs._jobs.evaluation.readers.scores import parsed, refusal
from bayes_gbs._support.text import counted, listing, quoted


def runs_in_logs(
    logs: Sequence[Log], scale: Scale, metric: str | None, notes: list[str]
) -> tuple[list[tuple[Path, ScoredRuns]], list[tuple[str, str]]]:
    """The runs of each log, and the (system, item) of those that gave no score; or a ValueError."""
    _check_items_match(logs)
    metrics = _metric_of_each_task(logs, metric, notes)
    parts, failed, run_ids = [], [], set()
    for log in logs:
        prefix = f"{log.task}/" if log.names_task or (log.task and len(metrics) > 1) else ""
        items = [prefix + sample.item for sample in log.samples]
        pairs = pairs_of(log.path, [log.system], items)
        scores = np.array([_score(log, sample, metrics[log.task], scale) for sample in log.samples])
        # A log that was converted, or that retries another, holds the other's runs again.
        is_new = np.array([(log.system, sample.run_id) not in run_ids for sample in log.samples])
        run_ids |= {(log.system, sample.run_id) for sample in log.samples if sample.run_id and sample.values}
        notes += [f"{log.path}: {note}" for note in log.notes]
        if n_copies := int((~is_new).sum()):
            notes.append(f"{log.path}: Passed over {counted(n_copies, 'run')} that an earlier log has too.")
        if n_lost := int(np.isnan(scores[is_new]).sum()):
            notes.append(
                f"{log.path}: Passed over {counted(n_lost, 'run')} of {quoted(log.system)} that ended in an error or "
                "had no score."
            )
        failed += [(log.system, items[place]) for place in np.flatnonzero(np.isnan(scores))]
        parts.append(
            (log.path, ScoredRuns.without_gaps(pairs, places(items, pairs.items)[is_new], scores[is_new]))
        )
    return parts, failed


def _score(log: Log, sample: LoggedRun, metric: str, scale: Scale) -> float:
    value = sample.values.get(metric)
    score = parsed(value, scale)
    if score is None or not (math.isnan(score) or scale.low <= score <= scale.high):
        where = f"{log.path}, item {quoted(sample.item)}, metric {quoted(metric)}"
        raise refusal(
            value, scale, where, "choose a metric with one number for each item, with --metric NAME"
        )
    return score


def _check_items_match(logs: Sequence[Log]) -> None:
    first: dict[tuple[str, str], tuple[str, Path]] = {}
    for log in logs:
        for sample in log.samples:
            if sample.content is not None:
                content, path = first.setdefault((log.task, sample.item), (sample.content, log.path))
                if content != sample.content:
                    raise ValueError(
                        f"the items do not match: {quoted(sample.item)} is not the same item in {path} and in "
                        f"{log.path}; run every system on one version of the data, in one order or with ids of its "
                        "own, or leave out one of the logs"
                    )


def _metric_of_each_task(logs: Sequence[Log], metric: str | None, notes: list[str]) -> dict[str, str]:
    """The metric that ``metric`` names in each task, or else its only one; "" for a task with no score at all."""
    by_task = defaultdict(list)
    for log in logs:
        by_task[log.task].append(log)
    chosen, was_named = {}, metric is None
    for task, group in by_task.items():
        offered = [dict.fromkeys(name for sample in log.samples for name in sample.values) for log in group]
        names = list(dict.fromkeys(name for each in offered for name in each))
        named = _matching(metric, names)
        usual = {log.usual_metric for log in group}
        possible = named or (names if metric or None in usual else list(filter(None, usual)))
        if len(possible) > 1:
            source = (
                group[0].path if len(offered[0]) > 1 else f"{group[0].path}, with the logs of the same task,"
            )
            lacking = f"no metric {quoted(metric)}, but" if metric and not named else "several metrics:"
            others = ", or one for each task as --metric 'NAME|NAME'" if len(by_task) > 1 else ""
            raise ValueError(
                f"{source} has {lacking} {listing(possible, 12)}; choose one with --metric NAME{others}"
            )
        chosen[task], was_named = possible[0] if possible else "", was_named or bool(named)
        for log, each in zip(group, offered, strict=True):
            if each and chosen[task] not in each:
                raise ValueError(
                    f"{log.path} has no metric {quoted(chosen[task])}, but {listing(list(each))}; choose one that "
                    "every log has with --metric NAME, or leave this one out"
                )
    used = list(dict.fromkeys(filter(None, chosen.values())))
    if used and not was_named:
        raise ValueError(
            f"no log has the metric {quoted(metric)}, but {listing(used)}; correct or drop --metric"
        )
    if len(used) > 1:
        notes.append(f"The tasks are scored by different metrics: {listing(used)}.")
    return chosen


def _matching(metric: str | None, names: list[str]) -> list[str]:
    """The names that the first fitting one of "a|b" gives, in full or by a part on either side of a comma."""
    for wanted in metric.split("|") if metric else ():
        if found := [wanted] if wanted in names else [name for name in names if wanted in name.split(",")]:
            return found
    return []

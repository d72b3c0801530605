"""The types of job, one to a file. No other code in the loop tells them apart."""

from loopstate.lifecycle.record import JobRecord
from supervisor.loop.jobs.job_type import JobType
from supervisor.loop.jobs.types.base_check import BASE_CHECK
from supervisor.loop.jobs.types.director import DIRECTOR
from supervisor.loop.jobs.types.landing import LANDING
from supervisor.loop.jobs.types.researcher import RESEARCHER
from supervisor.loop.jobs.types.reviewer import REVIEWER
from supervisor.loop.jobs.types.worker import WORKER

__all__ = ["ALL_TYPES", "BASE_CHECK", "DIRECTOR", "LANDING", "RESEARCHER", "REVIEWER", "WORKER", "type_of"]

ALL_TYPES = (WORKER, RESEARCHER, REVIEWER, LANDING, BASE_CHECK, DIRECTOR)
_BY_LANE = {job_type.lane: job_type for job_type in ALL_TYPES}


def type_of(job: JobRecord) -> JobType:
    return _BY_LANE[job.lane]

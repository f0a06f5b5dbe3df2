from mtifl_eval.accounts.models import Role
from mtifl_eval.jobs.progress import JobProgress
from mtifl_eval.jobs.registry import register_job
from surveys.sampling import deferral


@register_job(deferral.JOB_TYPE, role=Role.HEAD)
def run_submission(
    progress: JobProgress, *, path: str, query: str, fields: dict[str, list[str]]
) -> None:
    deferral.run_submission(progress, path, query, fields)

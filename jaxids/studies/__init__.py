"""Many runs at once: protocols, baselines, statistics and the report.

`load_study` reads a study's file, `run_study` does the runs that a folder still lacks, and
`write_report` turns their results into a page, tables and figures.
"""

from jaxids.studies.plan import Study, load_study
from jaxids.studies.report.page import write_report
from jaxids.studies.results import Results
from jaxids.studies.runner import run_study

__all__ = ["Results", "Study", "load_study", "run_study", "write_report"]

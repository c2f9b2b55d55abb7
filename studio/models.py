"""Each feature keeps its models beside its pages. Importing them here is how Django finds them."""

import studio.accounts.models
import studio.cleanup.models
import studio.datasets.models
import studio.experiments.models
import studio.gateway.models
import studio.imports.models
import studio.jobs.models
import studio.llm.models
import studio.people.models
import studio.plans.models
import studio.submissions.models  # noqa: F401

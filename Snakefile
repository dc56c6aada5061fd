# base, ingest → sample → segment → train → reindex → inject → map → verify → publish → calibrate → model → report
#
# baseline runs beside segment and train, and gives verify the base's side of each comparison.
# `mode: replace` and `mode: trim` put count → cull between train and reindex.
# Each rule shows its settings and names its script in workflow/scripts/, which calls one function of tokgraft.stages.

from tokgraft.config import stages
from tokgraft.planning.session import Session

# A user's --configfile replaces the example whole. Snakemake would merge the two.
if not workflow.overwrite_configfiles:

    configfile: "config.yaml"


session = Session(config, workflow)
plan = session.plan  # The files that the config names, and what follows from them.
asked = plan.config
CORES = workflow.resource_settings.cores or 8  # A cluster sets no number.


wildcard_constraints:
    group=r"\d+",
    shard=r"\d+",
    size=r"\d+",


include: "workflow/rules/base.smk"
include: "workflow/rules/corpus.smk"
include: "workflow/rules/tokenizer.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/model.smk"


rule all:
    default_target: session.is_default
    input:
        expand(rules.publish.output.manifest, size=asked.sizes),
        rules.report.output,
        expand(rules.model.output.done, size=asked.sizes if asked.checkpoint else []),


onstart:
    session.jobs_start()

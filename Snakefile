# ingest → sample → segment → train → reindex → inject → map → verify → publish → report
#
# Each rule calls the function of its name in src/tokgraft/stages/ with its named inputs and outputs.

from tokgraft.planning.session import Session

# A user's --configfile replaces the example whole. Snakemake would merge the two.
if not workflow.overwrite_configfiles:

    configfile: "config.yaml"


build = Session(config, workflow)
plan = build.plan
SIZES = plan.config.sizes


wildcard_constraints:
    group=r"\d+",
    shard=r"\d+",
    size=r"\d+",


include: "workflow/rules/corpus.smk"
include: "workflow/rules/tokenizer.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/checkpoint.smk"


rule all:
    default_target: True
    input:
        expand(rules.publish.output.manifest, size=SIZES),
        rules.report.output,
        CHECKPOINTS,


onstart:
    build.tidy()


onsuccess:
    build.succeeded()


onerror:
    build.failed()

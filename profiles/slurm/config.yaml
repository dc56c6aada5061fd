# Needs the `slurm` extra. docs/clusters.md says how to change the resources.
executor: slurm
jobs: 32
latency-wait: 60
show-failed-logs: true
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5

# A job takes seconds to schedule, so the quick stages share theirs.
groups:
  ingest: read
  sample: read
  reindex: size
  inject: size
  map: size
  verify: finish
  publish: finish

set-threads: {segment: 2, train: 4, verify: 4, calibrate: 4, model: 4}
default-resources: {mem_mb: 1500, runtime: 10}
set-resources:
  base: {mem_mb: 2500}
  ingest: {mem_mb: 1000, runtime: 120}
  sample: {mem_mb: 2000}
  segment: {mem_mb: 2000, runtime: 20}
  train: {mem_mb: 6000, runtime: 120}
  count: {mem_mb: 2500, runtime: 240}  # it encodes the whole corpus
  cull: {mem_mb: 3000, runtime: 20}
  baseline: {mem_mb: 3000, runtime: 20}
  verify: {mem_mb: 6000, runtime: 30}
  publish: {mem_mb: 500}
  calibrate: {mem_mb: 8000, runtime: 120}  # a large model needs more, and a GPU: see docs/clusters.md
  model: {mem_mb: 8000, runtime: 60}

# Applies to every run, also beside --profile, so it holds no executor settings.
rerun-triggers: mtime   # settings, inputs and code reach each job as a file
rerun-incomplete: true  # after a crash, the same command finishes the job
nolock: true            # tokgraft takes a lock that dies with its process
scheduler: greedy
quiet: [rules, host, reason]

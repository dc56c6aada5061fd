"""Turn a config into what the Snakefile needs: files, shards and the settings of each job."""

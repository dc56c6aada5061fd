"""One module for each stage of the workflow, with one function of the same name."""

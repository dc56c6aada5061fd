"""From anyone's files to a `Vocab`."""

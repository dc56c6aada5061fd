"""In: the published folders and the base's weights. Out: results/<name>/<size>/model/."""

CHECKPOINTS = []

"""A built folder: its files, its id map, its manifest and its versions."""

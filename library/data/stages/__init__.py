"""The sources and transformations of datasets."""

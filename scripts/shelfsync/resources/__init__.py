"""One package for each resource type that is kept equal to the feeds."""

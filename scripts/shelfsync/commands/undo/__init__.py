"""`undo`: one `Reverter` for each resource type, and the command that drives them."""

"""What a model is for. Each task owns its targets, its scores, its tally and its figures."""

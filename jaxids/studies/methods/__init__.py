"""What a study compares: configs and baselines, expanded from grids and given equal budgets."""

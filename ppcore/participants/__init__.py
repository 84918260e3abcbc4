"""A study's own data: from files, through a recipe and a model, to the likelihood of its effect."""

"""From labelled or simulated recordings to a model. Running a model needs none of this."""

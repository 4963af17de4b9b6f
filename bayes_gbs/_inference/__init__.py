"""Sequential Monte Carlo on any density, which a user's model and `VolumeSplitting` share."""

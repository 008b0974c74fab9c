//! Runs the engine against a model cloud, from a seed.

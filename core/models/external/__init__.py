"""A model that Evenhand only calls: a function, an estimator, an endpoint or a model file."""

"""The HTTP listeners: the public one, and the operator's."""

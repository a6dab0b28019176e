"""The methods: each takes a model to an estimate, with what there is to say about it."""

"""What inference sees of a model: a log density, its derivatives and its sparsity."""

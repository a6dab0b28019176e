"""Fast arithmetic on rows: expressions, their derivatives, and the machine that runs them."""

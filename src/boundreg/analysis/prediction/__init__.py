"""What a fit says of rows, seen or new: predictions, averages, effects and simulations."""

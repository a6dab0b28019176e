"""How well fits predict, and which of them the data prefer."""

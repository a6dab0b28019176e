"""Files: tables in, saved models in and out."""

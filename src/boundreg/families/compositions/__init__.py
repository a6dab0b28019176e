"""The families of compositions. `families/joint.py` says what one has to give."""

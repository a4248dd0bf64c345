"""What compare.py, sweep.py and programs.py share: running the sides, and reporting on them."""

"""Setting `so` up and taking it down: init, doctor, demo, hooks, skills and servers."""

"""The engine. `simulation` steps one site through time; `loop` trains, tests, gates and measures on it."""

"""The files that join the stages, and what every stage needs to read them."""

"""The face front end: one implementation for building records and for predicting."""

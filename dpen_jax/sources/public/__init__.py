"""Public data sets and folders of images. Each reader returns rows for `write_frames_table`."""

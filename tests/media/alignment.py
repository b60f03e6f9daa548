from dpen_jax.media.audio import read_sound
from dpen_jax.media.sync import align_sounds


def align_by_sound(reference, other):
    return align_sounds(read_sound(reference), read_sound(other), str(reference), str(other))

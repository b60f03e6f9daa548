"""ResNet trunks on NVIDIA Hopper GPUs, with normalisation fused into the convolutions.

Maps are stored as [height, width, channels, batch]. Each tap of each pixel is then a plain matrix product with the
batch as its columns, and padding is a product left out.
"""

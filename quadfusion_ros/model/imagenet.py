"""The statistics by which both bases' encoders normalise red, green and blue, from 0 to 1."""

MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)

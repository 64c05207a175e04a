"""Kinds of data. Each supplies batches, augmentation and an encoder."""

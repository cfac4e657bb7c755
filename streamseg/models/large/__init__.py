"""The large model: the first layers of a pretrained language model, asked where `en` is unsure."""

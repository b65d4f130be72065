"""Six of the paper's enhancers, written from what their authors published.

Layers are named as in the authors' checkpoints, so that those load as they are.
"""

"""Drawing. It is given numbers, and computes no statistics."""

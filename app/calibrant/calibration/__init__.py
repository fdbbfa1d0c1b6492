"""The mathematics. Pure: arrays in, new state out; no I/O, clock or web types."""

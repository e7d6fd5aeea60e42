"""Types, and their values as objects, as columns and as state.

Between those three stands the frozen value: a record is a tuple of its fields, a list is a copy, and a scalar is
itself. No user's code can reach one to change it, so it may be shared freely.
"""

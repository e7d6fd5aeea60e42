"""The kinds of function. Each checks a declaration when the module is built, and has the loop that runs it."""

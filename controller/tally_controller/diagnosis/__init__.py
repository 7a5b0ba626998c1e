"""The checks of `tally doctor`. Each says what it found and, unless all is well, how to mend it."""

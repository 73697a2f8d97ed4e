"""AAuth's wire rules: signatures, tokens, headers and budget objects. No I/O, no clock."""

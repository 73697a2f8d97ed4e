"""The issuer's state machine. No I/O, no clock."""
